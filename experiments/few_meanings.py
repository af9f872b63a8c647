"""The part of dSentences with its first verbs and objects, which two cores can learn."""

import json
from pathlib import Path

from recording import shuffled

import lvae_jax as lvae

NUMBERS = ("singular", "plural")
FACTORS = {
    "verb_object": range(1100),
    "object_number": NUMBERS,
    "question": ("statement", "question"),
    "gender": ("he", "she"),
    "number": NUMBERS,
    "person": ("first", "second", "third"),
    "negation": ("affirmative", "negative"),
    "tense": ("past", "present", "future"),
    "aspect": ("simple", "progressive"),
}
"""The annotations of every example, each with its values."""


def examples_of(split: str, meanings: int) -> list[lvae.Example]:
    every = lvae.read_data(f"dsentences:{split}")
    return [x for x in every if x.annotations["verb_object"] < meanings]


def written(examples: list[lvae.Example], runs: Path) -> str:
    runs.mkdir(parents=True, exist_ok=True)
    (data := runs / "dsentences.jsonl").write_text(
        "\n".join(json.dumps(x.to_json()) for x in examples)
    )
    return str(data)


def training_file(meanings: int, runs: Path) -> str:
    return written(shuffled(examples_of("train", meanings)), runs)
