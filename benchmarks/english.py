"""Sentences a second through `Model.encode` and `Model.decode`, once both are compiled.

    python -m benchmarks.english [MODEL]

The text is the validation cases of `lvae meaning`. Writes results/english.json.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import lvae_jax as lvae
from lvae_jax.probes.meaning_scores.cases import read_cases
from lvae_jax.training.timing import describe_machine

TRIES = 3


def rate(call, rows) -> float:
    seconds = []
    for _ in range(TRIES + 1):
        began = time.monotonic()
        call(rows)
        seconds.append(time.monotonic() - began)
    return round(len(rows) / statistics.median(seconds[1:]), 1)


def main(name: str = "english") -> None:
    model, cases, found = lvae.load(name), read_cases("validation"), {}
    for kind, texts in {"everyday": cases.everyday[:128], "news": cases.news[:64]}.items():
        z = model.encode(texts)
        found[kind] = {
            "tokens": round(float(np.mean(model.count_tokens(texts))), 1),
            "encode": rate(model.encode, texts),
            "decode": rate(model.decode, z),
        }
    result = json.dumps({"model": name, **found, "machine": describe_machine()}, indent=1)
    (Path(__file__).parent / "results" / "english.json").write_text(result + "\n")
    print(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
