"""Relative clauses, which become sentences when their noun fills the gap."""

from collections.abc import Callable, Iterable

from lvae_jax.semantics.clauses.agreement import THIS
from lvae_jax.semantics.clauses.clause import Clause, is_statement
from lvae_jax.semantics.clauses.editing import (
    content,
    cut,
    is_set_off,
    leaf,
    lower_words,
    phrase,
    shape,
    wording,
)
from lvae_jax.semantics.clauses.gaps import (
    lacks_subject,
    with_adverbial,
    with_object,
    with_subject,
)
from lvae_jax.semantics.clauses.modifiers import Modifier, asides, restrictions
from lvae_jax.semantics.clauses.nouns import DAYS, head_lemma, is_time
from lvae_jax.semantics.clauses.rewrite import Rewrite, subordinate
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_PRONOUNS = word_set("who whom which that")
_ON = DAYS | word_set(
    "beach coast farm floor hill island land morning night page planet road shelf shore street"
    " surface table website"
)
_AT = word_set(
    "airport company dawn desk dusk firm hour midnight moment noon party point school site station"
)

_Filling = Callable[[list[Tree], Tree, Tree], Tree | None]
"""From the words that open a relative clause, its body and its noun, to a sentence."""


def nonrestrictive_subject(clause: Clause) -> Rewrite | None:
    """Ice, which is solid, floats."""
    return _detach(asides(clause, "SBAR"), _as_subject)


def nonrestrictive_object(clause: Clause) -> Rewrite | None:
    """Honey, which bees make, is sweet."""
    return _detach(asides(clause, "SBAR"), _as_object)


def nonrestrictive_whose(clause: Clause) -> Rewrite | None:
    """Ann, whose dog barks, apologised."""
    return _detach(asides(clause, "SBAR"), _as_owner)


def nonrestrictive_where_when(clause: Clause) -> Rewrite | None:
    """Oslo, where Ann lives, is cold."""
    return _detach(asides(clause, "SBAR"), _as_place_or_time)


def nonrestrictive_preposition(clause: Clause) -> Rewrite | None:
    """Ann, to whom I wrote, replied."""
    return _detach(asides(clause, "SBAR"), _after_preposition)


def restrictive_subject(clause: Clause) -> Rewrite | None:
    """The dog that barked ran off."""
    return _detach(restrictions(clause, "SBAR"), _as_subject)


def restrictive_object(clause: Clause) -> Rewrite | None:
    """The cake that Ann baked is gone."""
    return _detach(restrictions(clause, "SBAR"), _as_object)


def restrictive_whose(clause: Clause) -> Rewrite | None:
    """I met a farmer whose barn burned."""
    return _detach(restrictions(clause, "SBAR"), _as_owner)


def restrictive_where_when(clause: Clause) -> Rewrite | None:
    """The town where Ann lives is small."""
    return _detach(restrictions(clause, "SBAR"), _as_place_or_time)


def restrictive_preposition(clause: Clause) -> Rewrite | None:
    """The box in which I keep pens broke."""
    return _detach(restrictions(clause, "SBAR"), _after_preposition)


def restrictive_no_pronoun(clause: Clause) -> Rewrite | None:
    """The cake Ann baked is gone."""
    return _detach(restrictions(clause, "SBAR"), _as_unmarked_object)


def sentential_relative(clause: Clause) -> Rewrite | None:
    """It rained, which pleased the farmers."""
    places = [x for x in clause.dependents[-1:] if is_set_off(clause.tree, x[0])]
    found = [
        Modifier(node, THIS, cut(clause.tree, path))
        for path, node in places
        if node.label == "SBAR" and lower_words(node)[0] == "which"
    ]
    return _detach(found, _as_subject) or _detach(found, _as_object)


def _detach(modifiers: Iterable[Modifier], fill: _Filling) -> Rewrite | None:
    for relative, noun, core in modifiers:
        *opening, body = content(relative) or [relative]
        if body.label == "S" and len(opening) < 2 and (context := fill(opening, body, noun)):
            words = lower_words(*opening)
            cue = "whose" if "whose" in words else " ".join(words[-1:])
            return subordinate("ELABORATION", cue, core, context)
    return None


def _as_subject(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    filler = _nominal(opening, noun)
    return with_subject(body, filler) if filler and lacks_subject(body) else None


def _as_object(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    filler = _nominal(opening, noun)
    if wording(*opening) == "that" and is_time(noun):
        return None  # "the day that we met"
    return with_object(body, filler) if filler and is_statement(body) else None


def _as_unmarked_object(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    if opening or is_time(noun) or head_lemma(noun) == "place" or not is_statement(body):
        return None
    return with_object(body, noun)


def _as_owner(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    if lower_words(*opening)[:1] != ["whose"] or len(lower_words(*opening)) < 2:
        return None
    filler = _substituted(opening[0], noun)
    if lacks_subject(body):
        return with_subject(body, filler)
    return with_object(body, filler) if is_statement(body) else None


def _as_place_or_time(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    cue, kind = wording(*opening), head_lemma(noun)
    if cue != ("when" if is_time(noun) else "where") or not _has_one_predicate(body):
        return None
    preposition = "on" if kind in _ON else "at" if kind in _AT else "in"
    return with_adverbial(body, leaf("IN", preposition), noun)


def _after_preposition(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    if not opening or not shape(opening[0]).startswith(("IN WHNP", "TO WHNP")):
        return None
    if not _has_one_predicate(body) or _PRONOUNS.union(["whose"]).isdisjoint(lower_words(*opening)):
        return None
    return with_adverbial(body, *_substituted(opening[0], noun).branches)


def _has_one_predicate(body: Tree) -> bool:
    return is_statement(body) and bool(Clause(body).spine)


def _nominal(opening: list[Tree], noun: Tree) -> Tree | None:
    """What "which" or "some of which" stands for."""
    words = lower_words(*opening)
    if len(words) == 1 and words[0] in _PRONOUNS:
        return noun
    if len(words) > 2 and words[-2] == "of" and words[-1] in _PRONOUNS:
        return _substituted(opening[0], noun)
    return None


def _substituted(node: Tree, noun: Tree) -> Tree:
    """The phrase that opens a relative clause, with the noun in place of the pronoun."""
    if wording(node) in _PRONOUNS:
        return noun
    if wording(node) == "whose":
        mark = "'" if noun.tags[-1] in ("NNS", "NNPS") and wording(noun).endswith("s") else "'s"
        return phrase("NP", noun, leaf("POS", mark))
    if node.is_preterminal:
        return node
    label = node.label.removeprefix("WH") or "NP"
    return phrase(label, *(_substituted(child, noun) for child in node.branches))
