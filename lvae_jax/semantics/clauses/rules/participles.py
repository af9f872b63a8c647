"""Participial phrases, which get a subject and a tensed verb."""

import re
from collections.abc import Iterable

from lvae_jax.semantics.clauses.agreement import conjugated, copular
from lvae_jax.semantics.clauses.clause import Clause, base_form, first_verb
from lvae_jax.semantics.clauses.editing import (
    Path,
    content,
    cut,
    is_set_off,
    phrase,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.gaps import TAKE_A_VERB
from lvae_jax.semantics.clauses.modifiers import Modifier, asides, restrictions
from lvae_jax.semantics.clauses.nouns import head, mention
from lvae_jax.semantics.clauses.rewrite import Rewrite, subordinate
from lvae_jax.semantics.clauses.structure import Relation
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_NOT_PROGRESSIVE = word_set(
    "be have allow believe belong cause consist contain cost include involve kill know lack leave"
    " make mean measure need own range represent require resemble result say see want weigh"
)
_IN_THE_PAST = re.compile(
    r"^(born|founded|invented)\b|\b(in (1\d|20)\d\d|ago|yesterday|last year)\b"
)
_PREPOSITIONAL = word_set(
    "according assuming based compared concerning considering depending excluding following given"
    " granted including judging provided regarding speaking"
)


def nonrestrictive_participle(clause: Clause) -> Rewrite | None:
    """The bridge, built of stone, still stands."""
    return _about_a_noun(clause, asides(clause, "VP", "S"))


def restrictive_participle(clause: Clause) -> Rewrite | None:
    """The man standing at the door waved."""
    return _about_a_noun(clause, restrictions(clause, "VP"))


def preposed_participle(clause: Clause) -> Rewrite | None:
    """Walking home, Ann saw a fox."""
    places = clause.opening if clause.subject_path else []
    return _about_the_clause(clause, places, "BACKGROUND", ongoing=True)


def postposed_participle(clause: Clause) -> Rewrite | None:
    """Ann left, humming a tune."""
    places = [x for x in clause.dependents if x[1].label == "S" and is_set_off(clause.tree, x[0])]
    if clause.verb in TAKE_A_VERB:  # "Ann enjoys, on Sundays, baking bread"
        places = [x for x in places if "NP" in (y.label for y in clause.before(x[0]))]
    return _about_the_clause(clause, places[::-1], "ELABORATION", ongoing=False)


def about_the_subject(clause: Clause, body: Tree, *, ongoing: bool = True) -> Tree | None:
    """A clause without subject or tense, given those of `clause`."""
    subject = clause.subject
    if subject is None or clause.is_general or head(subject).label in ("EX", "DT"):
        return None
    if wording(subject) == "it" and clause.verb in ("seem", "appear", "be"):
        return None
    if shape(body) == "ADJP":
        return copular(mention(subject), clause.tense, *content(body))
    if shape(body) not in ("VP", "ADVP VP"):
        return None
    *adverbs, predicate = content(body)
    predicate = phrase("VP", *adverbs, *predicate.branches)
    return _tensed(mention(subject), predicate, clause.tense, ongoing=ongoing)


def _tensed(subject: Tree, predicate: Tree, tense: str, *, ongoing: bool = True) -> Tree | None:
    verb = first_verb(predicate)
    if verb is None or wording(verb) in _PREPOSITIONAL:
        return None
    if verb.label == "VBN" and _IN_THE_PAST.search(wording(predicate)):
        tense = "VBD"
    if verb.label == "VBN" or (
        verb.label == "VBG" and ongoing and base_form(verb) not in _NOT_PROGRESSIVE
    ):
        return copular(subject, tense, predicate)
    if verb.label != "VBG" or wording(predicate).startswith("not "):
        return None
    return phrase("S", subject, conjugated(predicate, subject, tense or "VBZ"))


def _about_a_noun(clause: Clause, modifiers: Iterable[Modifier]) -> Rewrite | None:
    for modifier, noun, core in modifiers:
        predicate = content(modifier)[0] if shape(modifier) == "VP" else modifier
        # "the people involved" says too little to be a sentence
        if predicate.label != "VP" or len(predicate.words) < 2:
            continue
        if context := _tensed(noun, predicate, clause.tense):
            return subordinate("ELABORATION", "", core, context)
    return None


def _about_the_clause(
    clause: Clause, places: Iterable[tuple[Path, Tree]], relation: Relation, *, ongoing: bool
) -> Rewrite | None:
    for path, node in places:
        if node.label != "S" or shape(node) == "ADJP":
            continue
        if context := about_the_subject(clause, node, ongoing=ongoing):
            perfect = wording(node).startswith("having") and len(Clause(node).spine) > 1
            relation = "TEMPORAL_BEFORE" if perfect else relation
            return subordinate(relation, "", cut(clause.tree, path), context)
    return None
