"""The text of a run: what it trains on, kept on disk, and what it is validated on."""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lvae_jax.data.example import Example
from lvae_jax.data.held_out import HeldOut, Row
from lvae_jax.data.on_disk import DiskTexts
from lvae_jax.data.seen import SeenRows
from lvae_jax.data.sources import Data, own_validation, stream_examples
from lvae_jax.data.splits import stable_sample


class TrainingText(NamedTuple):
    train: DiskTexts
    validation: list[str]
    """Empty if there was too little text to keep any from training."""
    held_out: HeldOut
    annotated: dict[str, Example]
    """By text, with only the annotations that were asked for, the examples that have one."""

    @property
    def sha256(self) -> str:
        if not (own := [example.to_json() for example in self.annotated.values()]):
            return self.train.sha256
        return hashlib.sha256(json.dumps([self.train.sha256, own]).encode()).hexdigest()

    def seen(self) -> SeenRows:
        return SeenRows.of((Row((text,)) for text in self.train), "text", self.held_out)


def read_training_text(
    data: Data,
    column: str | None,
    validation_examples: int,
    kept: Collection[str] | None = (),
    legacy_split: bool = False,
) -> TrainingText:
    """A corpus's own splits, or a file with a fixed part held out. A small file keeps all.

    `kept` names the annotations that are asked for; None means all. `legacy_split` is `HeldOut`'s.
    """
    own = own_validation(data)
    validation = stream_examples(own, column=column) if own else None
    examples = stream_examples(data, column=column)
    return split_text(examples, validation, validation_examples, kept, legacy_split)


def split_text(
    examples: Iterable[Example],
    validation: Iterable[Example] | None,
    validation_examples: int,
    kept: Collection[str] | None,
    legacy_split: bool,
) -> TrainingText:
    """Without `validation`, some of the `examples` are held out."""
    annotated: dict[str, Example] = {}

    def texts_of(examples: Iterable[Example]) -> Iterable[str]:
        for example in examples:
            names = example.annotations if kept is None else kept
            if own := {x: example.annotations[x] for x in names if x in example.annotations}:
                annotated.setdefault(example.text, Example(example.text, own, example.origin))
            yield example.text

    def some(texts: Iterable[str]) -> list[str]:
        return stable_sample(texts, validation_examples)

    texts = DiskTexts(texts_of(examples))
    if validation is not None:
        return TrainingText(texts, some(texts_of(validation)), HeldOut(), annotated)
    held = HeldOut.of((Row((text,)) for text in texts), legacy_split)
    return TrainingText(
        DiskTexts(text for text in texts if Row((text,)) not in held),
        some(text for text in texts if Row((text,)) in held),
        held,
        annotated,
    )
