"""Conjuncts, joined under one concept."""

from collections.abc import Sequence

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.phrases import Meaning, Phrase

_CONCEPTS = {"or": "or", "nor": "or", "but": "contrast-01", "yet": "contrast-01", "so": "cause-01"}
_FIRST_ARGUMENT = {"contrast-01": 1, "cause-01": 0}


def with_conjuncts_joined(children: Sequence[Phrase]) -> list[Phrase]:
    """The children, with one phrase in place of each list of conjuncts."""
    done: list[Phrase] = []
    waiting = list(reversed(children))
    while waiting:
        child = waiting.pop()
        left = _last_conjuncts(done) if child.is_a("CC", "CONJP") else []
        right = _next_conjunct(waiting, left[-1]) if left else None
        if right is None:
            done.append(child)
            continue
        name = _CONCEPTS.get(child.first_leaf.lemma, "and")
        waiting.remove(right)
        place = done.index(left[0])
        done[place:] = [joined(name, [*left, right]), *(x for x in done[place:] if x not in left)]
    return done


def _last_conjuncts(phrases: Sequence[Phrase]) -> list[Phrase]:
    """The last phrase, and those of its kind that commas chain to it."""
    found: list[Phrase] = []
    separated = True
    for phrase in reversed(phrases):
        if not phrase.meaning or phrase.is_a("CONJP"):
            separated |= phrase.is_a(",", ":")
        elif found and not (separated and _alike(phrase, found[-1])):
            break
        else:
            found.append(phrase)
            separated = False
    return found[::-1]


def _next_conjunct(reversed_rest: Sequence[Phrase], left: Phrase) -> Phrase | None:
    nearby = [phrase for phrase in reversed_rest[:-6:-1] if phrase.meaning]
    return next((x for x in nearby if _alike(x, left)), nearby[0] if nearby else None)


def _alike(one: Phrase, other: Phrase) -> bool:
    return one.label[:2] == other.label[:2]


def joined(name: str, conjuncts: Sequence[Phrase]) -> Phrase:
    """A phrase of the first conjunct's kind, whose concept has every conjunct as an operand."""
    meanings = [phrase.meaning for phrase in conjuncts if phrase.meaning]
    top = meanings[0].top
    if name == "and" == top.name and not conjuncts[0].word and not conjuncts[0].children:
        top.add(f"op{len(top.edges) + 1}", meanings[1].top)  # "a and b and c" is one list
    else:
        top, start = Concept(name), _FIRST_ARGUMENT.get(name, 1)
        prefix = "ARG" if name in _FIRST_ARGUMENT else "snt" if name == "multi-sentence" else "op"
        operands = [meaning.top for meaning in meanings]
        if prefix == "ARG" and len(operands) > 2:
            operands = [_top_of(joined("and", conjuncts[:-1])), operands[-1]]
        for number, operand in enumerate(operands, start):
            top.add(f"{prefix}{number}", operand)
    heads = tuple(head for meaning in meanings for head in meaning.heads)
    phrase = Phrase(conjuncts[0].label, conjuncts[0].start, conjuncts[-1].end)
    phrase.meaning = Meaning(top, heads, meanings[0].role)
    return phrase


def _top_of(phrase: Phrase) -> Concept:
    assert phrase.meaning
    return phrase.meaning.top
