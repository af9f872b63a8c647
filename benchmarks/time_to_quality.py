"""How soon `pooled-vae` reaches the held-out `bleu1` that LangVAE has after an hour of training.

    python -m benchmarks.time_to_quality

LangVAE is charged for its training steps alone, and credited with its best score. We are charged
for a whole `lvae train` process with empty caches, whose steps double until the score is reached.
LangVAE's part is kept in `.cache/benchmarks`, and is not run again on the same kind of machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import lvae
from benchmarks.compare import BACKBONES
from benchmarks.environments import python_of
from benchmarks.options import positive
from benchmarks.workers import ROOT
from lvae_jax.data.sources import read_texts
from lvae_jax.metrics.text import reconstruction_scores
from lvae_jax.nn.device import machine_key
from lvae_jax.training.timing import describe_machine

HELD_OUT = 300
_MOST_DOUBLINGS = 10


def langvae_scores(minutes: int, held_out: list[str], scratch: Path) -> list[dict[str, Any]]:
    kept = ROOT / ".cache" / "benchmarks" / f"langvae-{minutes}-minutes-{machine_key()}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        job = {**BACKBONES, "latent": 128, "max_length": 32, "batch_size": 50, "minutes": minutes}
        job |= {"train": read_texts("worldtree:train"), "held_out": held_out}
        (file := scratch / "job.json").write_text(json.dumps(job))
        command = [python_of("langvae"), "-m", "benchmarks.peers.langvae_learning", file, kept]
        subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)

    def bleu1(look: dict[str, Any]) -> float:
        return max(reconstruction_scores(look[way], held_out)["bleu1"] for way in ("whole", "cut"))

    looks = json.loads(kept.read_text())
    return [{"seconds": x["seconds"], "steps": x["steps"], "bleu1": bleu1(x)} for x in looks]


def our_score(steps: int, scratch: Path) -> dict[str, Any]:
    run, cold = scratch / f"run-{steps}", {"LVAE_CACHE_DIR": str(scratch / f"cache-{steps}")}
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"} | cold
    lvae("show", "worldtree:validation", "--limit", 1, environment=environment)  # fetches the text
    command = ["train", "pooled-vae", "--data", "worldtree", "--steps", steps, "--out", run]
    seconds = lvae(*command, environment=environment).seconds
    scored = lvae("evaluate", run, "--data", "worldtree:validation", "--limit", HELD_OUT, "--json")
    return {"seconds": seconds, "steps": steps, "bleu1": json.loads(scored.output)["bleu1"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=positive, default=60, help="of LangVAE's training")
    parser.add_argument("--steps", type=positive, default=16, help="of our first try")
    options = parser.parse_args()
    held_out = read_texts("worldtree:validation", limit=HELD_OUT)
    with tempfile.TemporaryDirectory() as scratch:
        theirs, ours = langvae_scores(options.minutes, held_out, Path(scratch)), []
        target, speedup = max(look["bleu1"] for look in theirs), None
        while speedup is None and len(ours) <= _MOST_DOUBLINGS:
            ours.append(our_score(options.steps * 2 ** len(ours), Path(scratch)))
            print(f"wanted {target:.3f}, and got {ours[-1]}", file=sys.stderr)
            if ours[-1]["bleu1"] >= target:
                speedup = theirs[-1]["seconds"] / ours[-1]["seconds"]
    found = {"speedup": speedup, "bleu1": target, "langvae": theirs, "ours": ours}
    print(json.dumps(found | {"machine": describe_machine()}, indent=1))


if __name__ == "__main__":
    main()
