"""The rule labeller's share of each inference type, and its accuracy on generated steps.

    python experiments/inference_types.py

Writes results/inference_types.json. The published labels are not available, so only the shares
can be compared. The generated test steps have the templates on which the rules were developed.
"""

import json
from collections import Counter
from collections.abc import Sequence

from recording import RESULTS, share

import lvae_jax as lvae

# Of EntailmentBank's steps, as published. They sum to 0.991 through rounding.
PUBLISHED_SHARES = {
    "ARG-SUB": 0.19,
    "PRED-SUB": 0.05,
    "FRAME-SUB": 0.20,
    "COND-FRAME": 0.12,
    "ARG-INS": 0.18,
    "FRAME-CONJ": 0.06,
    "ARG/PRED-GEN": 0.01,
    "ARG-SUB-PROP": 0.004,
    "EXAMPLE": 0.009,
    "IFT": 0.008,
    "UNK": 0.16,
}
TYPES = tuple(PUBLISHED_SHARES)


def labels_of(steps: Sequence[lvae.Example]) -> list[str]:
    return lvae.inference_types([(step.annotations["premises"], step.text) for step in steps])


def shares(steps: Sequence[lvae.Example]) -> dict:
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


def accuracy(steps: Sequence[lvae.Example]) -> dict:
    pairs = list(zip((step.annotations["type"] for step in steps), labels_of(steps), strict=True))
    mistakes = Counter(f"{exact} as {found}" for exact, found in pairs if exact != found)
    return {
        "accuracy": share([exact == found for exact, found in pairs]),
        "mistakes": dict(mistakes.most_common()),
    }


if __name__ == "__main__":
    rows = {
        "entailmentbank:train": shares(lvae.read_data("entailmentbank:train")),
        "syllogisms:test": accuracy(lvae.read_data("syllogisms:test")),
    }
    result = json.dumps(rows, indent=2)
    (RESULTS / "inference_types.json").write_text(result + "\n")
    print(result)
