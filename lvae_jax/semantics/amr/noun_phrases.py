"""Noun phrases: heads, names, possessors, quantities and dates."""

import itertools
from collections.abc import Sequence

from lvae_jax.semantics.amr.constituents import Constituent, Subgraph, first_labelled, head_of
from lvae_jax.semantics.amr.graph import Concept, string_constant
from lvae_jax.semantics.amr.modifiers import attach_modifiers, gap_role, is_negation, is_relative
from lvae_jax.semantics.amr.numbers import (
    BOUNDS,
    DASHES,
    SIGNS,
    amount_of,
    in_unit,
    literal_amount,
    number_value,
)
from lvae_jax.semantics.words import normalize_punctuation, word_table

_UNITS = word_table(
    temporal="second minute hour day week month year century",
    distance="inch yard mile centimeter centimetre meter metre kilometer kilometre km",
    mass="gram kilogram kg ounce ton",
    monetary="dollar euro cent franc",
)
_CALENDAR = word_table(
    weekday="monday tuesday wednesday thursday friday saturday sunday",
    dayperiod="morning afternoon evening night",
    season="summer autumn winter",
)
_MONTHS = "january february march april may june july august september october november december"
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "professor", "sir", "president"})
_BODY_PARTS = word_table(
    part_of="arm body ear eye face finger foot hair hand head heart leg mouth nose"
)

_PARTITIVES = word_table(
    quant="many much most few several lot plenty", mod="all some any each both none kind sort"
)


def join_names_and_numbers(children: Sequence[Constituent]) -> list[Constituent]:
    """The children, with one phrase in place of each run of proper nouns or of number words."""
    result: list[Constituent] = []
    is_date = any(child.lemma in _MONTHS.split() for child in children)
    for kind, group in itertools.groupby(children, key=_kind_of_run):
        run, meaning = list(group), None
        if kind == "NNP":
            meaning = _name(run)
        elif kind == "CD" and not is_date and any(leaf.is_a("CD") for leaf in run):
            while result and run[0].lemma in DASHES:  # after other words it is punctuation
                result.append(run.pop(0))
            meaning = _amount(run) if len(run) > 1 else None
        for leaf in run if meaning else ():
            leaf.meaning = meaning
        head = [leaf for leaf in run if leaf.is_a(kind)][-1:]
        result += head if meaning else run
    return result


def _kind_of_run(child: Constituent) -> str:
    is_mark = child.lemma in SIGNS or child.lemma in BOUNDS or child.lemma in DASHES
    return "CD" if is_mark else child.label[:3] * bool(child.word)


def _name(leaves: Sequence[Constituent]) -> Subgraph | None:
    word = leaves[0].lemma
    if len(leaves) == 1 and word in _MONTHS.split():
        return Subgraph.of(Concept("date-entity").set("month", _MONTHS.split().index(word) + 1))
    if len(leaves) == 1 and (word in _CALENDAR or leaves[0].word.islower()):
        return None
    name = Concept("name")
    for index, leaf in enumerate(leaves, 1):
        name.set(f"op{index}", string_constant(leaf.word))
    kind = "person" if word.rstrip(".") in _TITLES else "thing"
    return Subgraph.of(Concept(kind).add("name", name))


def number(leaves: Sequence[Constituent]) -> Subgraph | None:
    """The number that the words spell together, if they do."""
    value = number_value(*_lower(leaves)) if all(leaf.word for leaf in leaves) else None
    return None if value is None else Subgraph.of(Concept(value, is_constant=True), "quant")


def quantity_phrase(phrase: Constituent) -> Subgraph | None:
    """A QP's amount, from its words alone, since parsers bracket its inside in many ways."""
    return _amount(phrase.leaves) or noun_phrase(phrase.children)


def range_in_one_word(leaf: Constituent) -> Subgraph | None:
    """The "5-10" of "5-10 birds". With no noun to count, it may be a score or a phone number."""
    after = [x for x in leaf.parent.children if x.start >= leaf.end] if leaf.parent else []
    if leaf.is_a("CD") and leaf.lemma.count("-") == 1 and any(x.is_a("NN") for x in after):
        found = amount_of(list(leaf.lemma.partition("-")))
        return Subgraph.of(found, "quant") if found and not found.is_constant else None
    return None


def _amount(leaves: Sequence[Constituent]) -> Subgraph | None:
    found = amount_of(_lower(leaves))
    numbers = sum(leaf.is_a("CD") for leaf in leaves)
    has_symbol = any(leaf.lemma in BOUNDS or leaf.is_a("SYM", "$") for leaf in leaves)
    if not found and numbers + has_symbol > 1:
        found = literal_amount([leaf.word for leaf in leaves])
    if not found:
        return None
    return Subgraph.of(found, "" if found.name == "monetary-quantity" else "quant")


def _lower(leaves: Sequence[Constituent]) -> list[str]:
    """The words in lower case. Lemmas would turn "less" into "little" and "hundreds" into 100."""
    return ["not" if x.lemma == "not" else normalize_punctuation(x.word).lower() for x in leaves]


def noun_phrase(children: Sequence[Constituent]) -> Subgraph | None:
    _attach_units(children)
    words = [child for child in reversed(children) if not child.children]
    head = (
        first_labelled(words, "NN")
        or first_labelled(children, "NP", "WHNP")
        or first_labelled(children[::-1], "NML")
    )
    head = head or first_labelled(words, "") or head_of(children)
    if not head or not head.meaning:
        return None
    meaning, rest = head.meaning, [child for child in children if child is not head]
    if head.word and not head.is_a("CD"):
        meaning = _measure_or_date(head, meaning, rest)
    if head.meaning.top.name in _PARTITIVES and len(rest) == 1 and _is_of_phrase(rest[0]):
        return _part_of_group(meaning, rest[0])
    for child in rest:
        _modify_noun(meaning, child, follows=child.start > head.start)
    if any(child.is_a("POS") for child in rest):
        return meaning.as_role("poss")
    return meaning


def _attach_units(children: Sequence[Constituent]) -> None:
    """A currency sign goes with the amount after it, and a per cent sign with the one before."""
    for before, after in itertools.pairwise(children):
        amount, sign = (before, after) if after.lemma == "%" else (after, before)
        if not amount.meaning or (sign.lemma == "%" and sign is before):
            continue
        if measured := in_unit(amount.meaning.top, sign.lemma):
            amount.meaning = Subgraph.of(measured)


def _is_of_phrase(phrase: Constituent) -> bool:
    return phrase.is_a("PP") and phrase.first_leaf.lemma == "of" and phrase.meaning is not None


def _part_of_group(part: Subgraph, group: Constituent) -> Subgraph:
    """The phrase "many of the bees" is about bees."""
    assert group.meaning
    group.meaning.top.add(_PARTITIVES[part.top.name], part.top)
    return group.meaning.as_role("")


def _measure_or_date(head: Constituent, meaning: Subgraph, rest: Sequence[Constituent]) -> Subgraph:
    word = head.lemma
    is_one = word != "second" and [x.lemma for x in rest if x.lemma.isalpha()] in (["a"], ["an"])
    if word in _UNITS and (is_one or first_labelled(rest, "CD", "QP")):
        amount = Concept(f"{_UNITS[word]}-quantity").add("unit", meaning.top)
        head.meaning = Subgraph.of(amount.set("quant", 1) if is_one else amount)
    elif word in _CALENDAR and all(child.lemma != "good" for child in rest):  # not a greeting
        head.meaning = Subgraph.of(Concept("date-entity").add(_CALENDAR[word], meaning.top))
    return head.meaning or meaning


def _modify_noun(noun: Subgraph, child: Constituent, *, follows: bool) -> None:
    meaning, concept = child.meaning, noun.anchor
    if not meaning or is_negation(child):
        attach_modifiers(concept, [child])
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
        attach_modifiers(concept, [child])


def _is_bare_name(concept: Concept) -> bool:
    return concept.name == "thing" and concept.has("name")
