"""The part of dSentences with its first verbs and objects, which two cores can learn."""

import json
from pathlib import Path

from recording import shuffled

from lvae_jax.data.example import Example
from lvae_jax.data.sources import stream_examples


def examples_of(split: str, meanings: int) -> list[Example]:
    every = stream_examples(f"dsentences:{split}")
    return [x for x in every if x.annotations["verb_object"] < meanings]


def written(examples: list[Example], runs: Path) -> str:
    runs.mkdir(parents=True, exist_ok=True)
    (data := runs / "dsentences.jsonl").write_text(
        "\n".join(json.dumps(x.to_json()) for x in examples)
    )
    return str(data)


def training_file(meanings: int, runs: Path) -> str:
    return written(shuffled(examples_of("train", meanings)), runs)
