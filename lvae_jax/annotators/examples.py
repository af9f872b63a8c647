"""Gives examples the annotations that training or a probe needs and their data lacks."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Sequence

from lvae_jax.annotators.trained import MOST_WORDS, labelled
from lvae_jax.data.example import Example
from lvae_jax.semantics.roles import Roles
from lvae_jax.semantics.words import split_words

GIVEN_BY = {"roles": ("roles", "frames"), "tree": ("tree",)}
_SPLIT_ALREADY = ("roles", "frames", "tree", "definition_roles")


def own_words(example: Example) -> list[str] | None:
    """The data's own split into words, if its annotations imply one."""
    words = example.annotations.get("words")
    if isinstance(words, list) and all(isinstance(word, str) and word.strip() for word in words):
        return ["_".join(word.split()) for word in words]
    is_split = any(example.annotations.get(name) is not None for name in _SPLIT_ALREADY)
    return example.text.split() if is_split else None


def lacking(examples: Sequence[Example], layers: Collection[str]) -> list[str]:
    """The layers that no example has. Ours are never mixed with the data's own."""
    names = {name for x in examples for name, value in x.annotations.items() if value is not None}
    return [layer for layer in layers if names.isdisjoint(GIVEN_BY[layer])]


def with_layers(examples: Sequence[Example], layers: Sequence[str]) -> list[Example]:
    """As a corpus has them: `roles` is a tag for each token between spaces, `tree` is brackets."""
    if not layers:
        return list(examples)
    tokens = [[split_words(token) for token in x.text.split()] for x in examples]
    found = labelled(layers, [tuple(itertools.chain(*own))[:MOST_WORDS] for own in tokens])
    added: dict[str, list[object]] = {}
    if "roles" in found:
        added["roles"] = list(map(_token_roles, found["roles"], tokens))
    if "tree" in found:
        added["tree"] = list(map(str, found["tree"]))
    return [
        dataclasses.replace(x, annotations={**x.annotations, **{n: added[n][row] for n in added}})
        for row, x in enumerate(examples)
    ]


def label_roles(texts: Sequence[str]) -> list[list[str]]:
    return [x.annotations["roles"] for x in with_layers([Example(x) for x in texts], ["roles"])]


def main_roles(roles: Roles) -> list[str]:
    """Without B- and I-, the tags of the first of the frames that cover the most words."""
    tags = min(
        (x.tags for x in roles), key=lambda x: x.count("O"), default=("O",) * len(roles.words)
    )
    return [re.sub("^[BI]-", "", tag) for tag in tags]


def _token_roles(roles: Roles, tokens: Sequence[Sequence[str]]) -> list[str]:
    """A token such as `don't` or `(food)` takes the first role among its words."""
    tags = iter(main_roles(roles))
    own = ([next(tags, "O") for _ in words] for words in tokens)
    return [next((tag for tag in row if tag != "O"), "O") for row in own]
