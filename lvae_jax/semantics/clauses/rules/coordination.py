"""Coordinate clauses and verb phrases: a core sentence for each conjunct."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from lvae_jax.semantics.clauses.clause import (
    FINITE,
    Clause,
    base_form,
    is_verb,
    stands_alone,
    verb_tag,
)
from lvae_jax.semantics.clauses.editing import (
    cut,
    is_punctuation,
    leaves,
    lower_words,
    phrase,
    replace,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.rewrite import Rewrite, cue_table
from lvae_jax.semantics.clauses.structure import Relation
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_CUES = cue_table(
    {
        "LIST": "and, as well as, plus, but also, and also",
        "CONTRAST": "but, yet, and yet, however, but yet, nevertheless",
        "DISJUNCTION": "or, or else, otherwise, and/or",
        "RESULT": "so, and so, thus, and thus, therefore, and therefore, hence, and hence",
        "CAUSE": "for",
        "TEMPORAL_AFTER": "then, and then",
    }
)
_CORRELATIVES = ("both", "either", "not only")
_LINKING = ("CC", "CONJP", "ADVP", "RB", "IN")
_IDIOMATIC = word_set("try go come wait")  # "try and stop me"
# The forms that conjuncts may mix. Taggers confuse VB with VBP, and VBD with VBN.
_FIRST = (FINITE | {"VB", "VBN"},)
_UNDER_AN_AUXILIARY = ({"VB"}, {"VBG", "VBN", "VBD"})


class Coordination(NamedTuple):
    """Conjuncts, and the phrases before and after them."""

    relation: Relation
    cue: str
    before: list[Tree]
    conjuncts: list[list[Tree]]
    after: list[Tree]

    def each(self, label: str) -> list[Tree]:
        """A phrase for each conjunct, with all that they share."""
        return [phrase(label, *self.before, *some, *self.after) for some in self.conjuncts]


def coordination_in(node: Tree, is_conjunct: Callable[[Tree], bool]) -> Coordination | None:
    """The conjuncts among the children. With mixed conjunctions, the two sides of the weakest."""
    below = node.branches
    places = [index for index, child in enumerate(below) if is_conjunct(child)]
    if len(places) < 2:
        return None
    before = [x for x in below[: places[0]] if wording(x) not in _CORRELATIVES]
    after = below[places[-1] + 1 :]
    if any(x.label in ("CC", "CONJP") for x in after) or "neither" in lower_words(*before):
        return None
    conjuncts, cues = [[below[places[0]]]], []
    for start, end in itertools.pairwise(places):
        between = [x for x in below[start + 1 : end] if not is_punctuation(x)]
        size = next((n for n in (3, 2, 1) if n <= len(between) and _is_cue(between[:n])), 0)
        if any(x.label not in ("ADVP", "PP", "INTJ") for x in between[size:]):
            return None
        cues.append(wording(*between[:size]))
        conjuncts.append([*between[size:], below[end]])
    named = [cue for cue in cues if cue]
    if len(set(named)) > 1 or (named and not cues[-1]):
        weakest = max(range(len(cues)), key=lambda i: (cues[i] not in ("and", "or"), i))
        sides = below[places[0] : places[weakest] + 1], below[places[weakest + 1] + 1 :]
        right = [*conjuncts[weakest + 1], *sides[1][: len(sides[1]) - len(after)]]
        conjuncts, named = [[phrase(node.label, *x)] for x in (sides[0], right)], [cues[weakest]]
    cue = named[0] if named else ""
    return Coordination(_CUES.get(cue, "LIST"), cue, before, conjuncts, after)


def _is_cue(nodes: list[Tree]) -> bool:
    return all(node.label in _LINKING for node in nodes) and wording(*nodes) in _CUES


def coordinate_clauses(clause: Clause) -> Rewrite | None:
    """Bees hum and birds sing."""
    if clause.tree.label != "S" or clause.predicate_path:
        return None
    found = coordination_in(clause.tree, stands_alone)
    if (
        found is None
        or any(x.label in ("S", "FRAG", "IN") for x in found.before + found.after)
        or any(_leans_on_another(some[-1]) for some in found.conjuncts)
        or (found.cue == "then" and lower_words(clause.tree)[0] in ("if", "when", "as"))
    ):
        return None
    found = _with_inner_cue(found)
    first, *middle, last = found.conjuncts
    groups = [found.before + first, *middle, last + found.after]
    return Rewrite(found.relation, found.cue, tuple(map(_joined, groups)))


def _leans_on_another(conjunct: Tree) -> bool:
    """As "so was the soup", "Ann did not" and "isn't it?" do."""
    is_tag = conjunct.label == "SQ" and shape(conjunct).endswith("NP") and len(conjunct.words) < 4
    return is_tag or conjunct.label == "SINV" or Clause(conjunct).is_elliptical


def _with_inner_cue(found: Coordination) -> Coordination:
    """The treebank puts a cue such as "so" or "then" inside the second of two conjuncts."""
    first, (second, *rest) = found.conjuncts[0], found.conjuncts[-1]
    opener = second.branches[:-1][:1]
    cue = f"{found.cue} {wording(*opener)}".strip()
    if len(found.conjuncts) > 2 or not _is_cue(opener) or cue not in _CUES:
        return found
    conjuncts = [first, [cut(second, (0,)), *rest]]
    return found._replace(relation=_CUES[cue], cue=cue, conjuncts=conjuncts)


def _joined(nodes: list[Tree]) -> Tree:
    """One clause, of a conjunct and the phrases beside it."""
    label = next((node.label for node in nodes if stands_alone(node)), "S")
    return phrase(label, *(x for n in nodes for x in (n.branches if stands_alone(n) else [n])))


def coordinate_verb_phrases(clause: Clause) -> Rewrite | None:
    """Bees gather nectar and make honey."""
    if not clause.spine:
        return None
    path, node = clause.spine[-1]
    found = coordination_in(node, lambda x: x.label == "VP") or coordination_in(node, is_verb)
    if found is None:
        return None
    shared = Clause(replace(clause.tree, path, phrase("VP", *found.before, *found.after)))
    conjuncts = [phrase("VP", *some) for some in found.conjuncts]
    forms = {verb_tag(x) for x in conjuncts}
    first = leaves(conjuncts[0])
    if (
        shared.is_negative
        or not (found.cue or any(x.label == "," for x in node.branches))
        or not any(
            forms <= alike for alike in (_UNDER_AN_AUXILIARY if clause.spine[1:] else _FIRST)
        )
        or (clause.is_general and (found.relation == "DISJUNCTION" or clause.is_negative))
        or (len(first) == 1 and is_verb(first[0]) and base_form(first[0]) in _IDIOMATIC)
    ):
        return None
    found = _with_inner_cue(found)
    parts = (replace(clause.tree, path, _flattened(each)) for each in found.each("VP"))
    return Rewrite(found.relation, found.cue, tuple(parts))


def _flattened(predicate: Tree) -> Tree:
    """The shared objects beside their verb, where the other rules look for them."""
    if any(map(is_verb, predicate.branches)):
        return predicate
    below = [x for n in predicate.branches for x in (n.branches if n.label == "VP" else [n])]
    return phrase("VP", *below)
