"""Rules for relative clauses, which become sentences when their noun fills the gap.

The first part finds the modifiers that can leave a noun, and the second finds the gap. The trees
have no traces, so the gap is inferred from the verbs.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lvae_jax.semantics.clauses.clause import (
    DAYS,
    FINITE,
    THIS,
    Clause,
    base_noun_phrase,
    expand_contraction,
    head,
    head_lemma,
    is_bare,
    is_coordination,
    is_definite,
    is_plural,
    is_quantified,
    is_statement,
    is_time,
    is_verb,
    referring_expression,
    verb_tag,
    with_determiner,
)
from lvae_jax.semantics.clauses.hierarchy import Rewrite, subordinate
from lvae_jax.semantics.clauses.tree_editing import (
    Path,
    child_labels,
    children_with_paths,
    content_children,
    insert_after,
    is_set_off,
    leaf,
    leaves,
    lower_text,
    lower_words,
    phrase,
    remove_phrase,
    replace_subtree,
    strip_punctuation,
    subtree_at,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_LIGHT_NOUNS = word_set(
    "way thing stuff one kind sort type reason time fact idea extent amount lot something someone"
    " somebody chance possibility belief claim hope impression feeling evidence sense case"
    " anytime"
)
_SELECTIVE = word_set("first second last next same very other such more less")
_INTENSIONAL_VERBS = word_set("want need seek look require prefer wish avoid imagine search")

CATENATIVE_VERBS = word_set(
    "afford agree aim appear arrange attempt be begin bother care cease choose claim continue dare"
    " decide decline demand deserve enjoy expect fail finish forget get go happen hate have help"
    " hesitate hope intend keep learn like love manage mean need offer plan prefer prepare pretend"
    " promise propose prove refuse remember seek seem start suppose tend threaten try vow wait want"
    " wish"
)
"""Verbs that an infinitive or a gerund can complete."""

_FILLED = "PP-GAP"  # not PP, or another rule would take the noun out again
_DITRANSITIVE = word_set("give send show tell offer owe lend teach bring sell pay ask hand call")
_INTRANSITIVE = word_set("be go come arrive live die happen exist stay sleep seem become look")

_PRONOUNS = word_set("who whom which that")
_ON = DAYS | word_set(
    "beach coast farm floor hill island land morning night page planet road shelf shore street"
    " surface table website"
)
_AT = word_set(
    "airport company dawn desk dusk firm hour midnight moment noon party point school site station"
)

_GapFiller = Callable[[list[Tree], Tree, Tree], Tree | None]
"""From the words that open a relative clause, its body and its noun, to a sentence."""


class NounModifier(NamedTuple):
    """A phrase, the noun that it is about as a new sentence would put it, and the clause left."""

    phrase: Tree
    noun: Tree
    core: Tree


def noun_phrases(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Outer ones first. Those within a conjunct wait until that has a sentence of its own."""
    for below, child in children_with_paths(tree, path):
        if child.label == "NP":
            yield below, child
        if not is_coordination(child):
            yield from noun_phrases(child, below)


def nonrestrictive_modifiers(clause: Clause, *labels: str) -> Iterator[NounModifier]:
    """Non-restrictive modifiers, which hold whatever the clause around them says."""
    for path, noun, modifier in _modified_nouns(clause, labels):
        if is_set_off(clause.tree, path):
            # As a subject "bees" is the kind, but in "Ann keeps bees" it is some of them.
            some = is_bare(noun) and is_plural(noun) and path[:-1] != clause.subject_path
            yield NounModifier(
                modifier,
                referring_expression(noun, restricted=some),
                remove_phrase(clause.tree, path),
            )


def restrictive_modifiers(clause: Clause, *labels: str) -> Iterator[NounModifier]:
    """Restrictive modifiers, where the clause still follows from the sentence without them."""
    for path, noun, modifier in _modified_nouns(clause, labels):
        place = path[:-1]
        if is_set_off(clause.tree, path) or not _is_specific(clause, place, noun):
            continue
        if is_bare(noun) and modifier.label == "VP" and verb_tag(modifier) == "VBG":
            continue  # "ice turning to water" may be an event, not a kind of ice
        core = remove_phrase(clause.tree, path)
        if is_bare(noun) and _may_be_generic(clause, place, noun):
            core = replace_subtree(core, place, with_determiner(subtree_at(core, place), "some"))
        yield NounModifier(modifier, referring_expression(noun, restricted=True), core)


def _modified_nouns(clause: Clause, labels: tuple[str, ...]) -> Iterator[tuple[Path, Tree, Tree]]:
    for place, node in noun_phrases(clause.tree):
        below = children_with_paths(node, place)
        if len(below) > 1 and below[0][1].label == "NP" and not is_coordination(node):
            path, modifier = below[-1]
            if modifier.label in labels:
                yield path, phrase("NP", *node.branches[: path[-1]]), modifier


def _is_specific(clause: Clause, place: Path, noun: Tree) -> bool:
    """Whether the noun phrase picks out something that exists, and says what without help."""
    above = [subtree_at(clause.tree, place[:length]) for length in range(1, len(place))]
    if (
        not clause.predicate_path
        or any(node.label not in ("VP", "PP", "NP") for node in above)
        or any(node.label == "NP" and is_quantified(node) for node in (*above, noun))
        or not head(noun).label.startswith("NN")
        or head_lemma(noun) in _LIGHT_NOUNS
        or not _SELECTIVE.isdisjoint(lower_words(base_noun_phrase(noun)))
        or any(word.label in ("JJR", "JJS", "RBR", "RBS") for word in leaves(noun))
        or (
            clause.subject is not None
            and lower_text(clause.subject) == "it"
            and clause.verb == "be"
        )
    ):
        return False
    if is_definite(noun):
        return True
    if place == clause.subject_path:
        return is_bare(noun) or not clause.is_negative
    unreal = clause.is_imperative or clause.tense == "MD" or clause.verb in _INTENSIONAL_VERBS
    return not (unreal or clause.is_negative or clause.has_quantified_subject)


def _may_be_generic(clause: Clause, place: Path, noun: Tree) -> bool:
    """Whether the noun alone would mean the whole kind, as "snakes" in "snakes are feared"."""
    if place == clause.subject_path:
        return True
    return (
        is_plural(noun)
        and clause.verb != "be"
        and subtree_at(clause.tree, place[:-1]).label == "VP"
    )


def lacks_subject(body: Tree) -> bool:
    clause = Clause(body)
    has_one = any(node.label in ("NP", "S") for _, node in clause.opening)
    return verb_tag(body) in FINITE and bool(clause.predicate_path) and not has_one


def with_subject(body: Tree, subject: Tree) -> Tree:
    below = [expand_contraction(child) if child.label == "VP" else child for child in body.branches]
    return phrase("S", subject, *strip_punctuation(phrase("S", *below)).branches)


def with_adverbial(body: Tree, *adverbial: Tree) -> Tree:
    """The clause with a prepositional phrase after its objects and before any further clause."""
    clause = Clause(body)
    path, node = clause.verb_phrases[-1]
    places = [
        x
        for x, y in children_with_paths(node, path)
        if y.label != "SBAR" and not is_set_off(body, x)
    ]
    return insert_after(body, places[-1] if places else path, phrase(_FILLED, *adverbial))


def with_object(body: Tree, filler: Tree) -> Tree | None:
    """The clause with `filler` as the object that a verb or preposition lacks, if one does."""
    clause = Clause(body)
    if not clause.verb_phrases or is_coordination(clause.verb_phrases[-1][1]):
        return None
    if stranded := _stranded_preposition(body, clause.verb_phrases[-1][0]):
        return replace_subtree(
            body, stranded, phrase(_FILLED, *subtree_at(body, stranded).branches, filler)
        )
    main, node = clause.verb_phrases[-1]
    below = children_with_paths(node, main)
    objects = [path for path, child in below if child.label == "NP" and not is_time(child)]
    for path, child in below:
        if child.label == "SBAR" and child_labels(child) == "S" and not objects:
            inner = _with_either(content_children(child)[0], filler)
            return inner and replace_subtree(body, path, phrase("SBAR", inner))
        completes = child.label == "S" and (objects or clause.verb in CATENATIVE_VERBS)
        if completes and (inner := with_object(child, filler)):
            return replace_subtree(body, path, inner)
    if objects:
        takes_more = len(objects) == 1 and clause.verb in _DITRANSITIVE
        return insert_after(body, objects[0], filler) if takes_more else None
    verbs = [path for path, child in below if is_verb(child) or child.label == "PRT"]
    lacks_none = clause.verb in _INTRANSITIVE or (
        clause.is_passive and clause.verb not in _DITRANSITIVE
    )
    small = any(child.label == "S" and child_labels(child).startswith("NP") for _, child in below)
    if not verbs or lacks_none or small or lower_text(node) == "to":
        return None
    return insert_after(body, verbs[-1], filler)


def _with_either(body: Tree, filler: Tree) -> Tree | None:
    return with_subject(body, filler) if lacks_subject(body) else with_object(body, filler)


def _stranded_preposition(body: Tree, path: Path) -> Path | None:
    node = subtree_at(body, path)
    if node.label == "PP" and child_labels(node) in ("IN", "TO", "RP"):
        return path
    for below, child in children_with_paths(node, path):
        if child.label in ("PP", "NP", "ADJP", "ADVP", "VP", "S") and (
            found := _stranded_preposition(body, below)
        ):
            return found
    return None


def nonrestrictive_subject(clause: Clause) -> Rewrite | None:
    """Ice, which is solid, floats."""
    return _detach(nonrestrictive_modifiers(clause, "SBAR"), _as_subject)


def nonrestrictive_object(clause: Clause) -> Rewrite | None:
    """Honey, which bees make, is sweet."""
    return _detach(nonrestrictive_modifiers(clause, "SBAR"), _as_object)


def nonrestrictive_whose(clause: Clause) -> Rewrite | None:
    """Ann, whose dog barks, apologised."""
    return _detach(nonrestrictive_modifiers(clause, "SBAR"), _as_owner)


def nonrestrictive_where_when(clause: Clause) -> Rewrite | None:
    """Oslo, where Ann lives, is cold."""
    return _detach(nonrestrictive_modifiers(clause, "SBAR"), _as_place_or_time)


def nonrestrictive_preposition(clause: Clause) -> Rewrite | None:
    """Ann, to whom I wrote, replied."""
    return _detach(nonrestrictive_modifiers(clause, "SBAR"), _after_preposition)


def restrictive_subject(clause: Clause) -> Rewrite | None:
    """The dog that barked ran off."""
    return _detach(restrictive_modifiers(clause, "SBAR"), _as_subject)


def restrictive_object(clause: Clause) -> Rewrite | None:
    """The cake that Ann baked is gone."""
    return _detach(restrictive_modifiers(clause, "SBAR"), _as_object)


def restrictive_whose(clause: Clause) -> Rewrite | None:
    """I met a farmer whose barn burned."""
    return _detach(restrictive_modifiers(clause, "SBAR"), _as_owner)


def restrictive_where_when(clause: Clause) -> Rewrite | None:
    """The town where Ann lives is small."""
    return _detach(restrictive_modifiers(clause, "SBAR"), _as_place_or_time)


def restrictive_preposition(clause: Clause) -> Rewrite | None:
    """The box in which I keep pens broke."""
    return _detach(restrictive_modifiers(clause, "SBAR"), _after_preposition)


def restrictive_no_pronoun(clause: Clause) -> Rewrite | None:
    """The cake Ann baked is gone."""
    return _detach(restrictive_modifiers(clause, "SBAR"), _as_unmarked_object)


def sentential_relative(clause: Clause) -> Rewrite | None:
    """It rained, which pleased the farmers."""
    places = [x for x in clause.dependents[-1:] if is_set_off(clause.tree, x[0])]
    found = [
        NounModifier(node, THIS, remove_phrase(clause.tree, path))
        for path, node in places
        if node.label == "SBAR" and lower_words(node)[0] == "which"
    ]
    return _detach(found, _as_subject) or _detach(found, _as_object)


def _detach(modifiers: Iterable[NounModifier], fill: _GapFiller) -> Rewrite | None:
    for relative, noun, core in modifiers:
        *opening, body = content_children(relative) or [relative]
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
    if lower_text(*opening) == "that" and is_time(noun):
        return None  # "the day that we met"
    return with_object(body, filler) if filler and is_statement(body) else None


def _as_unmarked_object(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    if opening or is_time(noun) or head_lemma(noun) == "place" or not is_statement(body):
        return None
    return with_object(body, noun)


def _as_owner(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    if lower_words(*opening)[:1] != ["whose"] or len(lower_words(*opening)) < 2:
        return None
    filler = _substitute_noun(opening[0], noun)
    if lacks_subject(body):
        return with_subject(body, filler)
    return with_object(body, filler) if is_statement(body) else None


def _as_place_or_time(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    cue, kind = lower_text(*opening), head_lemma(noun)
    if cue != ("when" if is_time(noun) else "where") or not _has_one_predicate(body):
        return None
    preposition = "on" if kind in _ON else "at" if kind in _AT else "in"
    return with_adverbial(body, leaf("IN", preposition), noun)


def _after_preposition(opening: list[Tree], body: Tree, noun: Tree) -> Tree | None:
    if not opening or not child_labels(opening[0]).startswith(("IN WHNP", "TO WHNP")):
        return None
    if not _has_one_predicate(body) or _PRONOUNS.union(["whose"]).isdisjoint(lower_words(*opening)):
        return None
    return with_adverbial(body, *_substitute_noun(opening[0], noun).branches)


def _has_one_predicate(body: Tree) -> bool:
    return is_statement(body) and bool(Clause(body).verb_phrases)


def _nominal(opening: list[Tree], noun: Tree) -> Tree | None:
    """What "which" or "some of which" stands for."""
    words = lower_words(*opening)
    if len(words) == 1 and words[0] in _PRONOUNS:
        return noun
    if len(words) > 2 and words[-2] == "of" and words[-1] in _PRONOUNS:
        return _substitute_noun(opening[0], noun)
    return None


def _substitute_noun(node: Tree, noun: Tree) -> Tree:
    """The phrase that opens a relative clause, with the noun in place of the pronoun."""
    if lower_text(node) in _PRONOUNS:
        return noun
    if lower_text(node) == "whose":
        mark = "'" if noun.tags[-1] in ("NNS", "NNPS") and lower_text(noun).endswith("s") else "'s"
        return phrase("NP", noun, leaf("POS", mark))
    if node.is_preterminal:
        return node
    label = node.label.removeprefix("WH") or "NP"
    return phrase(label, *(_substitute_noun(child, noun) for child in node.branches))
