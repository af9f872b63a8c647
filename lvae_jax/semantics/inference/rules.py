"""The type of a step, from what its conclusion keeps, drops and adds of each premise."""

import itertools

from lvae_jax.semantics.inference.concepts import concepts_of
from lvae_jax.semantics.inference.statement import Concepts, Statement

_MOST = 2 / 3
_GLUE = concepts_of(["cause", "occur", "happen", "have", "become", "use", "mean", "make"])
"""Verbs that a writer adds or drops to make the borrowed parts fit."""


def type_of(first: Statement, second: Statement, conclusion: Statement) -> str:
    """One of `TYPES`, the same for either order of the premises."""
    orders = [(first, second), (second, first)]
    if conclusion.text in (first.text, second.text) or not _is_grounded(first, second, conclusion):
        return "UNK"
    if _is_new(conclusion, first, second, "example of", "examples of", "is an example"):
        return "EXAMPLE"
    if conclusion.count("if") and first.consequent is None and second.consequent is None:
        return "IFT"
    if _conjoins(first, second, conclusion):
        return "FRAME-CONJ"
    if any(_applies_condition(*order, conclusion) for order in orders):
        return "COND-FRAME"
    if _is_reworded(first, second, conclusion):
        return "UNK"
    if any(_generalises(*order, conclusion) for order in orders):
        return "ARG/PRED-GEN"
    if any(_inherits(*order, conclusion) for order in orders):
        return "ARG-SUB-PROP"
    orders.sort(key=lambda order: _fit_as_host(order[0], conclusion), reverse=True)
    for host, donor in orders:
        if found := _through_link(host, donor, conclusion):
            return found
    return _edit(*orders[0], conclusion)


def _invented(first: Statement, second: Statement, conclusion: Statement) -> Concepts:
    return conclusion.concepts - first.concepts - second.concepts - _GLUE


def _is_grounded(first: Statement, second: Statement, conclusion: Statement) -> bool:
    """Whether it draws on both premises, and at least half of it comes from them."""
    draws = all(premise.concepts & conclusion.concepts for premise in (first, second))
    return draws and 2 * len(_invented(first, second, conclusion)) <= len(conclusion.concepts)


def _is_reworded(first: Statement, second: Statement, conclusion: Statement) -> bool:
    invented = _invented(first, second, conclusion)
    return 4 * len(invented) > len(conclusion.concepts)


def _is_new(conclusion: Statement, first: Statement, second: Statement, *cues: str) -> bool:
    return conclusion.count(*cues) > 0 == first.count(*cues) + second.count(*cues)


def _conjoins(first: Statement, second: Statement, conclusion: Statement) -> bool:
    """Both premises survive, and what is each one's own lies in a conjunct of its own."""
    if min(_kept(first, conclusion), _kept(second, conclusion)) < _MOST:
        return False
    own_first, own_second = first.concepts - second.concepts, second.concepts - first.concepts
    return any(
        one & own_first and other & own_second and not (one & own_second or other & own_first)
        for conjuncts in conclusion.coordinations
        for one, other in itertools.permutations(conjuncts, 2)
    )


def _kept(premise: Statement, conclusion: Statement) -> float:
    own = premise.concepts - _GLUE or premise.concepts
    return len(own & conclusion.concepts) / len(own)


def _applies_condition(rule: Statement, case: Statement, conclusion: Statement) -> bool:
    if rule.consequent is None or not rule.consequent & conclusion.concepts:
        return False
    # Putting a narrower noun into a conditional leaves it to be applied.
    return conclusion.consequent is None or bool(case.frames and not case.link)


def _generalises(member: Statement, group: Statement, conclusion: Statement) -> bool:
    if not conclusion.link or member.link or group.link:
        return False
    narrow, wide = conclusion.link
    shared_property = (member.concepts & group.concepts) - conclusion.concepts
    own_sides = narrow & (member.concepts - group.concepts) and wide <= group.concepts
    return bool(shared_property and own_sides and wide - member.concepts)


def _inherits(whole: Statement, fact: Statement, conclusion: Statement) -> bool:
    if not whole.made_of or fact.made_of or conclusion.made_of:
        return False
    thing, material = whole.made_of
    spoken_of = fact.link.subject if fact.link else fact.concepts
    replaced = (material & spoken_of) - (conclusion.concepts - thing)
    inherited = (fact.concepts & conclusion.concepts) - whole.concepts
    return bool(replaced and inherited and (thing & conclusion.concepts) - fact.concepts)


def _fit_as_host(premise: Statement, conclusion: Statement) -> tuple[float, int, str]:
    """The host is the premise most like the conclusion. Its text settles a tie."""
    kept = premise.concepts & conclusion.concepts
    likeness = len(kept) / len(premise.concepts | conclusion.concepts)
    return likeness, len(kept & premise.frames.keys()), premise.text


def _restates_link(donor: Statement, conclusion: Statement) -> bool:
    given, kept = donor.link, conclusion.link
    if not given or not kept:
        return False
    return given.subject <= kept.subject and given.complement <= kept.complement


def _through_link(host: Statement, donor: Statement, conclusion: Statement) -> str | None:
    """One side of the donor's link stands where the host has the other."""
    if not donor.link or _restates_link(donor, conclusion):
        return None
    subject, complement = donor.link
    for old, new in ((complement, subject), (subject, complement)):
        added = (new & conclusion.concepts) - host.concepts
        removed = (old & host.concepts) - conclusion.concepts
        if added and (removed or old < new):  # "rock" to "molten rock" removes nothing
            return _substitution(host, conclusion, removed, added)
    return None


def _edit(host: Statement, donor: Statement, conclusion: Statement) -> str:
    added = (donor.concepts & conclusion.concepts) - host.concepts
    removed = host.concepts - conclusion.concepts
    if not added and not (_restates_link(donor, conclusion) and not host.link):
        return "UNK"
    # Only what the donor speaks of can be replaced. Anything else is merely left out.
    if added and (removed & donor.concepts) - _GLUE:
        return _substitution(host, conclusion, removed, added)
    return "ARG-INS" if _kept(host, conclusion) >= _MOST else "UNK"


def _substitution(
    host: Statement, conclusion: Statement, removed: Concepts, added: Concepts
) -> str:
    old, new = removed & host.frames.keys(), added & conclusion.frames.keys()
    if _has_frame(removed, host) or _has_frame(added, conclusion):
        return "FRAME-SUB"
    if old and new:
        return "PRED-SUB" if removed == old or added == new else "FRAME-SUB"
    return "ARG-SUB"


def _has_frame(part: Concepts, whole: Statement) -> bool:
    """Whether the part holds a predicate together with an argument of it."""
    return any(part & whole.frames.get(concept, frozenset()) for concept in part)
