"""Noun phrases: heads, names, possessors, quantities and dates."""

import itertools
from collections.abc import Sequence

from lvae_jax.semantics.amr.adjuncts import gap_role, is_negation, is_relative, modify
from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.lexicon import quoted, table
from lvae_jax.semantics.amr.numbers import value_of
from lvae_jax.semantics.amr.phrases import Meaning, Phrase, first, head_of

_UNITS = table(
    temporal="second minute hour day week month year century",
    distance="inch yard mile centimeter centimetre meter metre kilometer kilometre km",
    mass="gram kilogram kg ounce ton",
    monetary="dollar euro cent franc",
)
_CALENDAR = table(
    weekday="monday tuesday wednesday thursday friday saturday sunday",
    dayperiod="morning afternoon evening night",
    season="summer autumn winter",
)
_MONTHS = "january february march april may june july august september october november december"
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "professor", "sir", "president"})
_BODY_PARTS = table(part_of="arm body ear eye face finger foot hair hand head heart leg mouth nose")


def with_names_joined(children: Sequence[Phrase]) -> list[Phrase]:
    """The children, with one phrase in place of each run of proper nouns or of number words."""
    result: list[Phrase] = []
    for kind, group in itertools.groupby(children, key=lambda x: x.label[:3] * bool(x.word)):
        run = list(group)
        is_number = kind == "CD" and len(run) > 1
        meaning = _name(run) if kind == "NNP" else number(run) if is_number else None
        for leaf in run if meaning else ():
            leaf.meaning = meaning
        result += run[-1:] if meaning else run
    return result


def _name(leaves: Sequence[Phrase]) -> Meaning | None:
    word = leaves[0].lemma
    if len(leaves) == 1 and word in _MONTHS.split():
        return Meaning.of(Concept("date-entity").set("month", _MONTHS.split().index(word) + 1))
    if len(leaves) == 1 and (word in _CALENDAR or leaves[0].word.islower()):
        return None
    name = Concept("name")
    for index, leaf in enumerate(leaves, 1):
        name.set(f"op{index}", quoted(leaf.word))
    kind = "person" if word.rstrip(".") in _TITLES else "thing"
    return Meaning.of(Concept(kind).add("name", name))


def number(leaves: Sequence[Phrase]) -> Meaning | None:
    """The number that the words spell together, if they do."""
    if not all(leaf.word for leaf in leaves):
        return None
    value = value_of(*(leaf.lemma for leaf in leaves))
    return None if value is None else Meaning.of(Concept(value, is_constant=True), "quant")


def quantity_phrase(children: Sequence[Phrase]) -> Meaning | None:
    """A number, under words such as "about" or "more than"."""
    start = next((i for i, child in enumerate(children) if child.is_a("CD")), 0)
    amount = number(children[start:])
    if not amount:
        return noun_phrase(children)
    if hedge := "-".join(x.word.lower() for x in children[:start] if x.word.isalpha()):
        amount = amount if hedge == "a" else Meaning.of(Concept(hedge).add("op1", amount.top))
    return _money(amount) if any(x.word == "$" for x in children) else amount.as_role("quant")


def _money(amount: Meaning) -> Meaning:
    return Meaning.of(Concept("monetary-quantity").add("quant", amount.top).add("unit", "dollar"))


def noun_phrase(children: Sequence[Phrase]) -> Meaning | None:
    words = [child for child in reversed(children) if not child.children]
    head = first(words, "NN") or first(children, "NP", "WHNP") or first(children[::-1], "NML")
    head = head or first(words, "") or head_of(children)
    if not head or not head.meaning:
        return None
    meaning, rest = head.meaning, [child for child in children if child is not head]
    if any(child.word == "$" for child in rest):
        meaning = _money(meaning)
    elif head.word and not head.is_a("CD"):
        meaning = _measure_or_date(head, meaning, rest)
    if head.meaning.top.name in _PARTITIVES and len(rest) == 1 and _is_of_phrase(rest[0]):
        return _part_of_group(meaning, rest[0])
    for child in rest:
        _modify_noun(meaning, child, follows=child.start > head.start)
    if any(child.is_a("POS") for child in rest):
        return meaning.as_role("poss")
    return meaning


_PARTITIVES = table(
    quant="many much most few several lot plenty", mod="all some any each both none kind sort"
)


def _is_of_phrase(phrase: Phrase) -> bool:
    return phrase.is_a("PP") and phrase.first_leaf.lemma == "of" and phrase.meaning is not None


def _part_of_group(part: Meaning, group: Phrase) -> Meaning:
    """The phrase "many of the bees" is about bees."""
    assert group.meaning
    group.meaning.top.add(_PARTITIVES[part.top.name], part.top)
    return group.meaning.as_role("")


def _measure_or_date(head: Phrase, meaning: Meaning, rest: Sequence[Phrase]) -> Meaning:
    word = head.lemma
    is_one = word != "second" and [x.lemma for x in rest if x.lemma.isalpha()] in (["a"], ["an"])
    if word in _UNITS and (is_one or first(rest, "CD", "QP")):
        amount = Concept(f"{_UNITS[word]}-quantity").add("unit", meaning.top)
        head.meaning = Meaning.of(amount.set("quant", 1) if is_one else amount)
    elif word in _CALENDAR and all(child.lemma != "good" for child in rest):  # not a greeting
        head.meaning = Meaning.of(Concept("date-entity").add(_CALENDAR[word], meaning.top))
    return head.meaning or meaning


def _modify_noun(noun: Meaning, child: Phrase, *, follows: bool) -> None:
    meaning, concept = child.meaning, noun.anchor
    if not meaning or is_negation(child):
        modify(concept, [child])
    elif is_relative(child) or (child.is_a("VB") and child.word):
        role = "ARG1" if child.is_a("VBN", "VBD") else gap_role(child, meaning)
        concept.add(f"{role}-of", meaning.anchor)
    elif meaning.role == "poss" and concept.name in _BODY_PARTS:
        concept.add("part-of", meaning.top)
    elif meaning.top.is_constant and concept.has("month"):
        concept.add("year" if len(meaning.top.name) == 4 else "day", meaning.top)
    elif meaning.top.is_constant and follows:
        concept.add("mod", meaning.top)
    elif _is_bare_name(meaning.top) and child.is_a("NP") and follows and not concept.has("name"):
        meaning.top.merge_into(concept)  # an apposition tells what kind of thing has the name
    elif _is_of_phrase(child) and not child.children[-1].first_leaf.is_a("DT", "PRP", "NNP"):
        concept.add("mod", meaning.top)  # "a cup of tea" is not the tea's
    elif meaning.role == "degree" and child.word:
        concept.add("quant", meaning.top)
    else:
        modify(concept, [child])


def _is_bare_name(concept: Concept) -> bool:
    return concept.name == "thing" and concept.has("name")
