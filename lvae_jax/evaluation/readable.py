"""Finds the rows that a model cannot read whole, and decides whether they are refused."""

from collections.abc import Sequence
from typing import Any

from lvae_jax.data.example import Example
from lvae_jax.data.pairs import Group
from lvae_jax.data.prompts import prompt_of
from lvae_jax.data.sources import Data, corpus_and_split
from lvae_jax.model.base_blueprint import BaseBlueprint, Unreadable
from lvae_jax.model.blueprint import Blueprint


def truncates(data: Data, asked: bool) -> bool:
    """A corpus of ours is always scored whole, so that every model is scored on the same rows.

    What a model cannot read of it then counts against the model.
    """
    return asked or corpus_and_split(data) is not None


def unreadable_examples(blueprint: Blueprint, examples: Sequence[Example]) -> dict[int, Unreadable]:
    """By row, those whose sentence or prompt does not fit an autoencoder."""
    found = blueprint.unreadable([example.text for example in examples])
    if prompted := blueprint.prompted:
        prompts = [prompt_of(example, prompted.column) for example in examples]
        return blueprint.unreadable_prompts(prompts) | found
    return found


def unreadable_groups(
    blueprint: BaseBlueprint[Any], groups: Sequence[Group]
) -> dict[int, Unreadable]:
    """By row, the pairs or triplets with a sentence that does not fit."""
    rows = [row for row, group in enumerate(groups) for _ in group.sentences]
    found = blueprint.unreadable([text for group in groups for text in group.sentences])
    return {rows[place]: sentence for place, sentence in found.items()}
