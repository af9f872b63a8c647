"""Pairs and triplets of `SENTENCES`, in which those with one predicate are alike."""

import csv
import itertools

from tests.support import SENTENCES

PAIRS = list(itertools.combinations(range(16), 2))[::3]
FIRST, SECOND = ([SENTENCES[pair[side]] for pair in PAIRS] for side in (0, 1))
SCORES = [4.0 * (a % 4 == b % 4) + (a // 4 == b // 4) for a, b in PAIRS]
LABELS = ["Same" if score > 2 else "other" for score in SCORES]
ROWS = {
    "regression": [("text", "other", "score"), *zip(FIRST, SECOND, SCORES, strict=True)],
    "classification": [("premise", "text", "label"), *zip(FIRST, SECOND, LABELS, strict=True)],
    "triplet": [
        ("text", "positive", "negative"),
        *((SENTENCES[n], SENTENCES[n - 4], SENTENCES[n ^ 1]) for n in range(16)),
    ],
}


def table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def small(recipe, **training):
    config = recipe(encoder="tiny").with_settings({"encoder.layers": 1, "encoder.lora_rank": 8})
    usual = {"steps": 80, "buckets": 1, "learning_rate": 0.01, "warmup_steps": 0}
    return config.with_training(precision="float32", **usual | training)
