"""The `default` recipe on WorldTree, scored on its test split.

    python experiments/worldtree_default.py

Trains as `lvae train default --data worldtree` does, and writes results/worldtree_default.json.
With preparing and scoring it takes about 15 minutes on 2 cores.
"""

import argparse
import json
import re
import resource
import sys
import time
from pathlib import Path

import jax
from leaderboard import noise, of_samples
from recording import read_texts, share, shuffled

import lvae_jax as lvae

RESULT = Path(__file__).parent / "results" / "worldtree_default.json"
SAMPLES = 256


def unseen_words(model: lvae.Model) -> dict[str, int]:
    """Of the test words that training never showed, how many the reconstruction has."""
    seen = {word for text in read_texts("worldtree:train") for word in text.lower().split()}
    texts = [text for text in read_texts("worldtree:test") if set(text.lower().split()) - seen]
    new = [set(text.lower().split()) - seen for text in texts]
    said = [set(text.lower().split()) for text in model.reconstruct(texts)]
    return {
        "words": sum(map(len, new)),
        "reconstructed": sum(len(a & b) for a, b in zip(new, said, strict=True)),
    }


def by_length(model: lvae.Model) -> dict[str, dict]:
    texts = read_texts("worldtree:test")
    bands = {
        f"{a} to {b} words": range(a, b + 1) for a, b in ((1, 10), (11, 15), (16, 20), (21, 99))
    }
    found = {name: [x for x in texts if len(x.split()) in own][:200] for name, own in bands.items()}
    return {
        name: share([a == b for a, b in zip(model.reconstruct(own), own, strict=True)])
        for name, own in found.items()
    }


def samples(model: lvae.Model) -> dict[str, dict]:
    """A clause is what our labeller finds a predicate in, with a numbered argument before it."""
    known = set(read_texts("worldtree:train"))
    drawn = {
        "sample": model.sample(SAMPLES),
        "standard normal": noise(model, SAMPLES),
        "real": shuffled(read_texts("worldtree:test"))[:SAMPLES],
    }
    return {
        name: {
            **of_samples(said, "validation"),
            "clause": share(
                [bool(re.search(r"ARG\d.* V", " ".join(x))) for x in lvae.tag_words("roles", said)]
            ),
            "new": len(set(said) - known) / SAMPLES,
        }
        for name, said in drawn.items()
    }


def peak_gigabytes() -> float:
    """The most memory that the accelerator has held or, on a CPU, this process."""
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    resident *= 1 if sys.platform == "darwin" else 1024
    accelerator = jax.local_devices()[0].memory_stats() or {}
    return round(accelerator.get("peak_bytes_in_use", resident) / 1e9, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, help="in place of the recipe's epochs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/worldtree"))
    parser.add_argument("--result", type=Path, default=RESULT)
    options = parser.parse_args()

    resumed, began = options.out.exists(), time.monotonic()
    model = lvae.train(
        lvae.recipes.ordered(), "worldtree", options.out, minutes=options.minutes, seed=options.seed
    )
    # Time and memory of a part of a run would mislead.
    cost = {"wall_minutes": round((time.monotonic() - began) / 60, 1), "peak_gb": peak_gigabytes()}
    log = lvae.read_run(options.out).log
    result = {
        "test": lvae.evaluate(model, "worldtree:test", baseline="worldtree:train"),
        "first_200_of_test": lvae.evaluate(
            model, "worldtree:test", limit=200, importance_samples=16
        ),
        "unseen_test_words": unseen_words(model),
        "exact_by_length": by_length(model),
        "samples": samples(model),
        "training": {
            "steps": log[-1]["step"],
            "sentences": int(sum(record.get("sentences", 0) for record in log)),
            "precision": json.loads((options.out / "model.json").read_text())["precision"],
            **({} if resumed else cost),
        },
        "peak_gb_with_scoring": peak_gigabytes(),
        "validation": [record for record in log if record["split"] == "validation"],
        "machine": lvae.describe_machine(),
        "config": model.config.to_json(),
    }
    options.result.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result["test"], indent=2))


if __name__ == "__main__":
    main()
