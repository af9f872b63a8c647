"""A sentence of an inference step, reduced to what the rules compare."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from lvae_jax.semantics.amr.graph import Amr
from lvae_jax.semantics.inference.concepts import concept_of, concepts_of
from lvae_jax.semantics.morphology import listed_lemmas

Concepts = frozenset[str]

_CONJUNCTIONS = ("and", "but", "while", "whereas")
_PREDICATE = re.compile(r".*-0\d|leave-11")
_BARE_MODIFIER = re.compile(r":ARG\d-of \((\S+) / ([^\s()]+)-\d\d\)")
_CONDITIONAL = re.compile(r"(?:if|when|whenever|as) .+? (?:, then|then|,) (?P<consequent>.+)")
_LINKS = [
    re.compile(rf"(?P<subject>.+?) {cue} (?P<complement>.+)")
    for cue in (
        "(?:is|are) (?:(?:a|an|the) )?(?:kind|type|form)s? of",
        "(?:means?|(?:is|are) (?:similar to|synonymous with|the same as|called|also called))",
        "(?:is|are) (?:a|an)(?! (?:part|source|property|example) )",
    )
]
_MADE_OF = re.compile(
    r"(?P<subject>.+?) (?:(?:is|are) (?:\w+ )?(?:made|composed) (?:up |out )?(?:of|from)"
    r"|consists? of) (?P<complement>.+)"
)


class Link(NamedTuple):
    """The two sides of "is a kind of", "means" or "is made of"."""

    subject: Concepts
    complement: Concepts


@dataclasses.dataclass(frozen=True)
class Statement:
    text: str
    concepts: Concepts
    """From the words, so that one which the parser drops still counts."""
    frames: dict[str, Concepts]
    """Each predicate of the graph but a bare participle, with the concepts that it points to."""
    coordinations: tuple[tuple[Concepts, ...], ...]
    """The concepts of each conjunct, for each reading of each "and" or "but"."""
    consequent: Concepts | None
    """None unless the sentence is a conditional."""
    link: Link | None
    """That one thing is a kind of another, or means the same."""
    made_of: Link | None

    def count(self, *phrases: str) -> int:
        return sum(f" {self.text} ".count(f" {phrase} ") for phrase in phrases)


def statement_of(words: Sequence[str], graph: Amr | None = None) -> Statement:
    """The words are in lower case. Without a graph, they alone are read."""
    text, concepts = " ".join(words), concepts_of(words)
    frames = _frames(graph, words) if graph else _unambiguous_verbs(words)
    coordinations = (*_halves(words), *(_coordinations(graph) if graph else ()))
    consequent = _consequent(words)
    matches = (pattern.fullmatch(text) for pattern in _LINKS)
    link = _link(next(filter(None, matches), None)) if consequent is None else None
    made_of = _link(_MADE_OF.fullmatch(text)) if consequent is None else None
    return Statement(text, concepts, frames, coordinations, consequent, link, made_of)


def _frames(graph: Amr, words: Sequence[str]) -> dict[str, Concepts]:
    frames, nodes = dict[str, Concepts](), graph.concepts
    # "a fallen leaf" is a noun phrase, while in "food to eat" the verb is uninflected.
    participles = [x for x, verb in _BARE_MODIFIER.findall(graph.text) if verb not in words]
    spoken = concepts_of(words)
    for variable, node in nodes.items():
        name = concept_of(node)
        if _PREDICATE.fullmatch(node) and variable not in participles and name in spoken:
            targets = [nodes.get(x.target, "") for x in graph.triples if x.source == variable]
            frames[name] = frames.get(name, frozenset()) | concepts_of(targets) - {name}
    return frames


def _unambiguous_verbs(words: Sequence[str]) -> dict[str, Concepts]:
    verbs = [x for x in words if listed_lemmas(x, "VB") and not listed_lemmas(x, "NN")]
    return dict.fromkeys(concepts_of(verbs), frozenset())


def _halves(words: Sequence[str]) -> list[tuple[Concepts, ...]]:
    """The widest reading of each conjunction, which the parser often misses."""
    places = [place for place, word in enumerate(words) if word in _CONJUNCTIONS]
    return [(concepts_of(words[:place]), concepts_of(words[place:])) for place in places]


def _coordinations(graph: Amr) -> tuple[tuple[Concepts, ...], ...]:
    return tuple(
        tuple(
            _under(graph, target, variable)
            for source, role, target in graph.triples
            if source == variable and role.startswith(":op" if node == "and" else ":ARG")
        )
        for variable, node in graph.concepts.items()
        if node in ("and", "contrast-01")
    )


def _under(graph: Amr, top: str, parent: str) -> Concepts:
    nodes, seen, waiting = graph.concepts, {parent}, [top]
    while waiting:
        if (variable := waiting.pop()) in nodes and variable not in seen:
            seen.add(variable)
            waiting += [x.target for x in graph.triples if x.source == variable]
    return concepts_of(nodes[variable] for variable in seen - {parent})


def _consequent(words: Sequence[str]) -> Concepts | None:
    if match := _CONDITIONAL.fullmatch(" ".join(words)):
        return concepts_of(match["consequent"].split())
    if "if" in words[1:]:
        return concepts_of(words[: words.index("if", 1)])
    if words and words[0] in ("if", "when", "whenever"):  # nothing marks where the condition ends
        return concepts_of(words[len(words) // 2 :])
    return None


def _link(match: re.Match[str] | None) -> Link | None:
    if not match:
        return None
    return Link(concepts_of(match["subject"].split()), concepts_of(match["complement"].split()))
