"""The text of a run: what it trains on, kept on disk, and what it is validated on."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lvae_jax.data.example import Example
from lvae_jax.data.on_disk import DiskTexts
from lvae_jax.data.sources import Data, own_validation, stream_examples
from lvae_jax.data.splits import lowest_keys, split_key, stable_sample

_FEWEST_TO_SPLIT = 100
_ONE_IN, _MOST_FOR_VALIDATION = 20, 500


class TrainingText(NamedTuple):
    train: DiskTexts
    validation: list[str]
    held_out: bool
    """False if there was too little text to keep any from training."""
    annotated: dict[str, Example]
    """By text, with only the annotations that were asked for, the examples that have one."""


def read_training_text(
    data: Data, column: str | None, validation_examples: int, kept: Collection[str] | None = ()
) -> TrainingText:
    """A corpus's own splits, or a file with a fixed part held out. A small file keeps all.

    `kept` names the annotations that are asked for; None means all.
    """
    annotated: dict[str, Example] = {}

    def texts_of(data: Data) -> Iterable[str]:
        for example in stream_examples(data, column=column):
            names = example.annotations if kept is None else kept
            if own := {x: example.annotations[x] for x in names if x in example.annotations}:
                annotated.setdefault(example.text, Example(example.text, own, example.origin))
            yield example.text

    def some(texts: Iterable[str]) -> list[str]:
        return stable_sample(texts, validation_examples)

    texts = DiskTexts(texts_of(data))
    if validation := own_validation(data):
        return TrainingText(texts, some(texts_of(validation)), held_out=True, annotated=annotated)
    if not (held := held_out_keys(texts)):
        return TrainingText(texts, some(texts), held_out=False, annotated=annotated)
    return TrainingText(
        DiskTexts(text for text in texts if split_key(text) not in held),
        some(text for text in texts if split_key(text) in held),
        held_out=True,
        annotated=annotated,
    )


def held_out_keys(texts: Iterable[str]) -> set[str]:
    """Of the sentences that a file keeps from training: none, if it is small."""
    keys = lowest_keys(texts, _ONE_IN * _MOST_FOR_VALIDATION)
    return set(keys[: len(keys) // _ONE_IN]) if len(keys) >= _FEWEST_TO_SPLIT else set()
