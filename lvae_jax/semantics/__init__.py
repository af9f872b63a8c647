"""Roles, trees, graphs and logical forms, in plain Python."""

from lvae_jax.semantics.amr.graph import Amr
from lvae_jax.semantics.clauses.hierarchy import Clauses
from lvae_jax.semantics.definitions import Definition
from lvae_jax.semantics.logic.evaluation import World
from lvae_jax.semantics.logic.forms import Logic, logic_of
from lvae_jax.semantics.logic.terms import LambdaTerm as Term
from lvae_jax.semantics.roles import Frame, Roles
from lvae_jax.semantics.trees import Tree

__all__ = [
    "Amr",
    "Clauses",
    "Definition",
    "Frame",
    "Logic",
    "Roles",
    "Term",
    "Tree",
    "World",
    "logic_of",
]
