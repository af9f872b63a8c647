"""A sentence's frames as a forest: each event hangs from the argument that holds its predicate."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.roles import Frame, Roles

_AUXILIARIES = frozenset(["be", "have", "do", "get", "go"])


@dataclasses.dataclass(eq=False)
class Argument:
    role: str
    positions: list[int]
    """Of its words, with those of the C- spans that continue it."""
    events: list["Event"] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(eq=False)
class Event:
    predicate: int
    positions: list[int]
    """Of the predicate's words, such as a verb and its particle."""
    arguments: list[Argument]
    covered: frozenset[int]
    """The words that have any role towards it."""
    parent: "Event | None" = None

    @property
    def negation(self) -> frozenset[int]:
        return frozenset(i for x in self.arguments if x.role == "ARGM-NEG" for i in x.positions)

    def holders(self) -> Iterator["Event"]:
        """The events that it lies within, from the nearest outwards."""
        event = self
        while event.parent:
            yield (event := event.parent)


def is_auxiliary(word: str, tag: str) -> bool:
    return tag == "MD" or (tag.startswith("VB") and lemma(word, tag) in _AUXILIARIES)


def outermost_events(roles: Roles, tags: Sequence[str]) -> list[Event]:
    """The events that are inside no other, in the sentence's order."""
    events = [
        _event(frame)
        for frame in sorted(roles, key=lambda frame: frame.predicate)
        if frame.arguments or _stands_alone(frame, tags)
    ]
    events = [event for event in events if not _gives_way(event, events, roles.words, tags)]
    _place_negations(events, roles.words, tags)
    holders: dict[int, list[tuple[Event, Argument]]] = {event.predicate: [] for event in events}
    for event in events:
        for argument in event.arguments:
            for position in holders.keys() & argument.positions:
                holders[position].append((event, argument))
    for event in events:
        smallest_first = sorted(holders[event.predicate], key=lambda x: len(x[1].positions))
        for holder, argument in smallest_first:
            # Two frames may each hold the other's predicate.
            if event not in (holder, *holder.holders()):
                event.parent = holder
                argument.events.append(event)
                break
    for event in events:
        if any(x.negation & event.negation for x in event.holders()):  # one "not" negates once
            event.arguments = [x for x in event.arguments if x.role != "ARGM-NEG"]
    return [event for event in events if event.parent is None]


def _place_negations(events: Sequence[Event], words: Sequence[str], tags: Sequence[str]) -> None:
    """Frames miss the negation of "nor" and of "is not going to", and see one in "not only"."""
    lemmas = [lemma(word, "RB") for word in words] + [""]
    for at, pair in enumerate(itertools.pairwise(lemmas)):
        if pair[0] not in ("not", "never", "neither", "nor") and pair != ("rather", "than"):
            continue
        own = [(x, own) for x in events for own in x.arguments if own.positions == [at]]
        own = [(event, argument) for event, argument in own if argument.role.startswith("ARGM")]
        denies = pair != ("not", "only")
        # In "decided not to go", the deciding is not denied.
        is_later = pair[1] == "to" and not (at and is_auxiliary(words[at - 1], tags[at - 1]))
        for event, argument in own:
            argument.role = "ARGM-NEG" if denies else "ARGM-ADV"
            if is_later and event.predicate < at:
                event.arguments.remove(argument)
        following = next((event for event in events if event.predicate > at), None)
        if not (denies and following) or any(at in event.negation for event in events):
            continue
        between = set(range(at + 1 + (pair[1] == "than"), following.predicate))
        if pair[0] == "nor":  # its subject may follow, as in "nor does he dance"
            between -= following.covered
        if at not in following.covered and all(
            tags[i] in ("TO", "RB") or is_auxiliary(words[i], tags[i]) for i in between
        ):
            following.arguments.append(Argument("ARGM-NEG", [at]))
            following.covered |= {at}


def _gives_way(
    copula: Event, events: Sequence[Event], words: Sequence[str], tags: Sequence[str]
) -> bool:
    """Whether it is a "be" whose adjective's frame says the same. That takes over its modifiers."""
    if lemma(words[copula.predicate], tags[copula.predicate]) != "be":
        return False
    core = {x.role: set(x.positions) for x in copula.arguments if not x.role.startswith("ARGM")}
    if core.keys() != {"ARG1", "ARG2"}:
        return False
    for event in events:
        is_adjective = event.predicate in core["ARG2"] and tags[event.predicate].startswith("JJ")
        if is_adjective and core["ARG1"] | core["ARG2"] <= event.covered:
            event.arguments += [
                x
                for x in copula.arguments
                if x.role not in core and event.covered.isdisjoint(x.positions)
            ]
            event.covered |= copula.covered
            return True
    return False


def _stands_alone(frame: Frame, tags: Sequence[str]) -> bool:
    """Whether a predicate says anything without arguments. Nouns and auxiliaries do not."""
    word, tag = frame.words[frame.predicate], tags[frame.predicate]
    is_imperative = tag == "VB" and not any(x.startswith("VB") for x in tags[frame.predicate + 1 :])
    return is_imperative or (tag.startswith("VB") and not is_auxiliary(word, tag))


def _event(frame: Frame) -> Event:
    own, arguments = {frame.predicate}, []
    latest: dict[str, Argument] = {}
    present = {span.role for span in frame.spans}
    for start, end, label in frame.spans:
        role = label[2:] if label.startswith(("C-", "R-")) and label[2:] else label
        if role == "V":
            own.update(range(start, end))
        elif label.startswith("C-") and role in latest:
            latest[role].positions.extend(range(start, end))
        elif not (label.startswith("R-") and role in present):  # a pronoun adds nothing to its noun
            latest[role] = Argument(role, list(range(start, end)))
            arguments.append(latest[role])
    covered = own.union(index for index, tag in enumerate(frame.tags) if tag != "O")
    return Event(frame.predicate, sorted(own), arguments, frozenset(covered))
