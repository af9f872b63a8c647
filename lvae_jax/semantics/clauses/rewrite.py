"""What a rule returns."""

from typing import NamedTuple

from lvae_jax.semantics.clauses.structure import Relation
from lvae_jax.semantics.trees import Tree


class Rewrite(NamedTuple):
    """Several core clauses, or one with a context. The cue is the words that linked them."""

    relation: Relation
    cue: str
    core: tuple[Tree, ...]
    context: Tree | None = None


def subordinate(relation: Relation, cue: str, core: Tree, context: Tree) -> Rewrite:
    return Rewrite(relation, cue, (core,), context)


def cue_table(cues: dict[Relation, str]) -> dict[str, Relation]:
    """From each relation's cues, separated by commas, to each cue's relation."""
    return {cue.strip(): relation for relation, some in cues.items() for cue in some.split(",")}
