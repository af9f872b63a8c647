"""Finds the rows that a model cannot read whole, and decides whether they are refused."""

from collections.abc import Sequence

from lvae_jax.data.example import Example
from lvae_jax.data.pairs import Group
from lvae_jax.data.prompts import prompt_of
from lvae_jax.data.sources import Data, corpus_and_split
from lvae_jax.data.unreadable import Unreadable
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.runtime.text_rows import unreadable_prompts


def truncates(data: Data, asked: bool) -> bool:
    """A corpus of ours is always scored whole, so that every model is scored on the same rows.

    What a model cannot read of it then counts against the model.
    """
    return asked or corpus_and_split(data) is not None


def unreadable_examples(
    spec: ModelSpec[Config], examples: Sequence[Example]
) -> dict[int, Unreadable]:
    """By row, those whose sentence or prompt does not fit an autoencoder."""
    found = spec.unreadable([example.text for example in examples])
    if prompted := spec.config.prompted:
        prompts = [prompt_of(example, prompted.column) for example in examples]
        return unreadable_prompts(spec, prompts) | found
    return found


def unreadable_groups(spec: ModelSpec, groups: Sequence[Group]) -> dict[int, Unreadable]:
    """By row, the pairs or triplets with a sentence that does not fit."""
    rows = [row for row, group in enumerate(groups) for _ in group.sentences]
    found = spec.unreadable([text for group in groups for text in group.sentences])
    return {rows[place]: sentence for place, sentence in found.items()}
