"""PropBank frames, laid over the graph that the tree gave."""

import re
from collections.abc import Sequence

from lvae_jax.semantics.amr.draft import Concept, Edge
from lvae_jax.semantics.amr.lexicon import predicate_name
from lvae_jax.semantics.amr.phrases import Meaning, Phrase
from lvae_jax.semantics.roles import Frame, Span

_MODIFIERS = {
    "ARGM-TMP": "time",
    "ARGM-LOC": "location",
    "ARGM-MNR": "manner",
    "ARGM-PRP": "purpose",
    "ARGM-PNC": "purpose",
    "ARGM-CAU": "cause",
    "ARGM-DIR": "direction",
    "ARGM-GOL": "beneficiary",
    "ARGM-COM": "accompanier",
    "ARGM-EXT": "degree",
}
_CORE = re.compile(r"ARG[0-5]")
# A frame's label covers each of these, which the words have already told apart.
_FINER = frozenset({"duration", "frequency", "likeness", "source", "destination", "path"})


def apply_frame(frame: Frame, leaf: Phrase, phrases: Sequence[Phrase]) -> None:
    """Corrects the roles that the tree suggested, and adds the arguments that lie further off."""
    if not leaf.meaning or leaf.meaning.top.is_constant or leaf.is_a("NNP"):
        return
    predicate = leaf.meaning.anchor.representative()
    if not leaf.is_a("VB") and not _becomes_a_predicate(leaf, predicate):
        return
    for span in sorted(frame.arguments, key=lambda span: span.role != "ARGM-LVB"):
        argument = _meaning_of(span, phrases, predicate)
        if not argument or span.role in _settled_roles(predicate):
            continue
        if span.role == "ARGM-LVB":
            argument.anchor.merge_into(predicate)  # "take a walk" is one event
        elif _CORE.fullmatch(span.role) and not leaf.is_copula:
            if not _relabel(predicate, argument, span.role):
                predicate.edges.append(Edge(span.role, argument.top, guessed=False))
        elif span.role in _MODIFIERS:
            _relabel(predicate, argument, _MODIFIERS[span.role])
    _give_way(predicate)


def _becomes_a_predicate(leaf: Phrase, concept: Concept) -> bool:
    name = predicate_name(leaf)
    if name and concept.name == leaf.lemma:
        concept.name = name
    return name is not None


def _meaning_of(span: Span, phrases: Sequence[Phrase], predicate: Concept) -> Meaning | None:
    """The span need not be a phrase: of the phrases in it, take the head of the largest."""
    inside = [
        phrase
        for phrase in phrases
        if span.start <= phrase.start < phrase.end <= span.end
        and phrase.meaning
        and predicate not in phrase.meaning.heads
    ]
    outermost = [phrase for phrase in inside if not _lies_in(phrase.parent, span)]
    return max(outermost, key=_reach).meaning if outermost else None


def _lies_in(phrase: Phrase | None, span: Span) -> bool:
    return phrase is not None and span.start <= phrase.start and phrase.end <= span.end


def _reach(phrase: Phrase) -> int:
    """How many words the largest phrase has that this one heads."""
    while (above := phrase.parent) and above.meaning and phrase.meaning:
        if above.meaning.heads != phrase.meaning.heads:
            break
        phrase = above
    return phrase.end - phrase.start


def _relabel(predicate: Concept, argument: Meaning, role: str) -> bool:
    """Gives the role to the edge that joins the two, and says whether there is one."""
    ends = (argument.top, *argument.heads)
    outward = [(edge, role) for edge in predicate.edges if edge.target in ends]
    inward = [
        (edge, f"{role}-of") for end in ends for edge in end.edges if edge.target is predicate
    ]
    for edge, name in outward + inward * (role != "cause"):
        if edge.guessed and not edge.role.startswith("op"):
            if _CORE.fullmatch(role) or edge.role not in _FINER:
                edge.role, edge.guessed = name, False
            return True
    return False


def _settled_roles(predicate: Concept) -> set[str]:
    return {edge.role for edge in predicate.edges if not edge.guessed}


def _give_way(predicate: Concept) -> None:
    """A predicate has each numbered role once, and the frame's choice beats the tree's."""
    taken = _settled_roles(predicate)
    for edge in predicate.edges:
        if edge.guessed and edge.role in taken and _CORE.fullmatch(edge.role):
            edge.role = "mod"
