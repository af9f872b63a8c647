"""The seconds that `lvae reconstruct` takes for one sentence: a whole process, with warm caches.

    python -m benchmarks.start_up [MODEL...]

Without a model, it trains `pooled-vae` and `langvae` for one step. Such models seldom stop before
`max_length`, so they are slower than trained ones.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import lvae
from lvae_jax.training.timing import describe_machine

SENTENCE = "animals require food for survival"
TRIES = 5


def main(models: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = dict(zip(models, models, strict=True))
        (text := Path(scratch, "text.txt")).write_text(f"{SENTENCE}\nplants need sunlight\n")
        for recipe in () if models else ("pooled-vae", "langvae"):
            folders[recipe] = f"{scratch}/{recipe}"
            lvae("train", recipe, "--data", text, "--steps", 1, "--out", folders[recipe])
        found = {}
        for name, folder in folders.items():
            first, *warm = (lvae("reconstruct", folder, SENTENCE).seconds for _ in range(TRIES + 1))
            found[name] = {"seconds": statistics.median(warm), "each": warm, "first": first}
    print(json.dumps({"models": found, "machine": describe_machine()}, indent=1))


if __name__ == "__main__":
    main(sys.argv[1:])
