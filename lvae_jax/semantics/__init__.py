"""Roles, trees, graphs and logical forms, in plain Python."""

from lvae_jax.semantics.amr.graph import Amr
from lvae_jax.semantics.clauses.disembed import CLAUSE_RULES, clauses_of
from lvae_jax.semantics.clauses.hierarchy import Clauses
from lvae_jax.semantics.definitions import Definition
from lvae_jax.semantics.logic.evaluation import World
from lvae_jax.semantics.logic.forms import Logic, logic_of
from lvae_jax.semantics.logic.terms import LambdaTerm as Term
from lvae_jax.semantics.morphology import content_words, lemma, role_head_words
from lvae_jax.semantics.roles import Frame, Roles
from lvae_jax.semantics.trees import Tree, tree_distance
from lvae_jax.semantics.words import split_words

__all__ = [
    "CLAUSE_RULES",
    "Amr",
    "Clauses",
    "Definition",
    "Frame",
    "Logic",
    "Roles",
    "Term",
    "Tree",
    "World",
    "clauses_of",
    "content_words",
    "lemma",
    "logic_of",
    "role_head_words",
    "split_words",
    "tree_distance",
]
