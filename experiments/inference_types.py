"""The rule labeller's share of each inference type, and its accuracy on generated steps.

    python experiments/inference_types.py

Writes results/inference_types.json. The published labels are not available, so only the shares
can be compared. The generated test steps have the templates on which the rules were developed.
"""

import json
from collections import Counter
from collections.abc import Sequence

from recording import RESULTS, share

from lvae_jax.data.corpora import syllogisms
from lvae_jax.data.corpora.catalog import read_corpus
from lvae_jax.data.example import Example
from lvae_jax.runtime.annotators.annotate import inference_types
from lvae_jax.semantics.inference import PUBLISHED_SHARES, TYPES


def labels_of(steps: Sequence[Example]) -> list[str]:
    return inference_types([(step.annotations["premises"], step.text) for step in steps])


def shares(steps: Sequence[Example]) -> dict:
    counts = Counter(labels_of(steps))
    found = {name: counts[name] / len(steps) for name in TYPES}
    total = sum(PUBLISHED_SHARES.values())  # short of 1 through rounding
    distance = sum(abs(found[name] - PUBLISHED_SHARES[name] / total) for name in TYPES) / 2
    return {
        "steps": len(steps),
        "shares": {
            x: {"model_labelled": found[x], "published": PUBLISHED_SHARES[x]} for x in TYPES
        },
        "total_variation": distance,
    }


def accuracy(steps: Sequence[Example]) -> dict:
    pairs = list(zip((step.annotations["type"] for step in steps), labels_of(steps), strict=True))
    mistakes = Counter(f"{exact} as {found}" for exact, found in pairs if exact != found)
    return {
        "accuracy": share([exact == found for exact, found in pairs]),
        "mistakes": dict(mistakes.most_common()),
    }


if __name__ == "__main__":
    rows = {
        "entailmentbank:train": shares(read_corpus("entailmentbank", "train")),
        "syllogisms:test": accuracy(syllogisms.generate("test")),
    }
    result = json.dumps(rows, indent=2)
    (RESULTS / "inference_types.json").write_text(result + "\n")
    print(result)
