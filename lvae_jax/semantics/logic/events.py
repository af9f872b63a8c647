"""A neo-Davidsonian formula from a sentence's role frames."""

import dataclasses
import itertools
from collections.abc import Sequence

from lvae_jax.semantics.logic.event_nesting import Argument, Event, is_auxiliary, outermost_events
from lvae_jax.semantics.logic.event_notation import CORE_ROLES
from lvae_jax.semantics.logic.names import entity, predicate_name
from lvae_jax.semantics.logic.terms import (
    AND,
    EXISTS,
    IMPLIES,
    NOT,
    OR,
    Term,
    Variable,
    atom,
    bind,
    operate,
)
from lvae_jax.semantics.logic.types import EVENT
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.roles import Roles
from lvae_jax.semantics.trees import Tree

_CORE = {f"ARG{number}": name for number, name in enumerate(CORE_ROLES)}
_ROLE_NAMES = _CORE | {
    "ARGM-ADJ": "Attribute",
    "ARGM-ADV": "Adverbial",
    "ARGM-CAU": "Reason",
    "ARGM-COM": "Companion",
    "ARGM-DIR": "Direction",
    "ARGM-DIS": "Discourse",
    "ARGM-EXT": "Extent",
    "ARGM-GOL": "Goal",
    "ARGM-LOC": "Location",
    "ARGM-LVB": "LightVerb",
    "ARGM-MNR": "Manner",
    "ARGM-MOD": "Modal",
    "ARGM-PNC": "Purpose",
    "ARGM-PRD": "Predication",
    "ARGM-PRP": "Purpose",
    "ARGM-PRR": "Predication",
    "ARGM-REC": "Reciprocal",
    "ARGM-TMP": "Time",
}
# Prepositions that say no more than the role does. "Under" or "before" stays with its noun.
_IMPLIED = {
    "ARG0": ("by", "of"),
    "ARG1": ("of",),
    "ARGM-LOC": ("in", "at"),
    "ARGM-TMP": ("in", "at", "on"),
}
_POSSIBILITY = ("can", "could", "may", "might")
_CONDITIONS = (["if"], ["unless"])
_CONTENT_TAGS = ("NN", "VB", "JJ", "CD", "PRP")
_ARTICLES = ("a", "an", "the")


def event_formula(roles: Roles, tree: Tree, *, nesting: int) -> Term | None:
    """None without a predicate. Events inside more than `nesting` others stay as words."""
    writer = _Writer(roles.words, tree)
    events = outermost_events(roles, writer.tags)
    if not events:
        return None
    writer.numbered = len(events) > 1 or any(x.events for x in events[0].arguments)
    return writer.coordinated(events, nesting)


@dataclasses.dataclass
class _Scope:
    """What one block of ∃ binds and says, and the conditions on it."""

    negated_from: int = 0
    """The position of its "not", if it has one."""
    beside: list[Term] = dataclasses.field(default_factory=list)
    """What is said of an argument before the "not", and so is not denied."""
    variables: list[Variable] = dataclasses.field(default_factory=list)
    conjuncts: list[Term] = dataclasses.field(default_factory=list)
    conditions: list[Term] = dataclasses.field(default_factory=list)


class _Writer:
    def __init__(self, words: Sequence[str], tree: Tree) -> None:
        self.words, self.tags = list(words), tree.tags
        if words and words[0].istitle() and words[0] != "I" and "NNP" not in self.tags[0]:
            self.words[0] = words[0].lower()  # one name for "The hive" and "the hive"
        self.lower = [word.lower() for word in words]
        self.numbered, self.numbers = True, itertools.count(1)
        self.noun_phrases = {  # the innermost around each word, as the spans come outermost first
            position: (start, end)
            for start, end, label in tree.spans()
            if label == "NP"
            for position in range(start, end)
        }

    def coordinated(self, events: list[Event], room: int) -> Term:
        """The events side by side, as alternatives where "or" parts them."""
        groups = [[self._formula(events[0], room)]]
        for event, alternative in zip(events[1:], self._alternatives(events), strict=True):
            groups += [[]] if alternative else []
            groups[-1].append(self._formula(event, room))
        return operate(OR, *(operate(AND, *group) for group in groups))

    def _alternatives(self, events: list[Event]) -> list[bool]:
        """For each event but the first, whether it is an alternative to the one before."""
        answers, conjunction = [], ""
        for after, before in itertools.pairwise(reversed(events)):
            between = set(range(before.predicate, after.predicate)) - before.covered - after.covered
            words = {self.lower[position] for position in between}
            # A bare comma takes the conjunction that ends its list.
            listed = conjunction if words == {","} else ""
            conjunction = next((x for x in ("or", "and", "but") if x in words), listed)
            under_one_negation = bool(before.negation & after.negation)
            answers.append(conjunction == ("and" if under_one_negation else "or"))
        return answers[::-1]

    def _formula(self, event: Event, room: int) -> Term:
        scope = _Scope(min(event.negation, default=0))
        self._describe(event, scope, room)
        formula = bind(EXISTS, scope.variables, operate(AND, *scope.conjuncts))
        if event.negation:
            formula = operate(NOT, formula) if self._is_denied_twice(event) else formula
            formula = operate(AND, operate(NOT, formula), *scope.beside)
        if scope.conditions:
            return operate(IMPLIES, operate(AND, *scope.conditions), formula)
        return formula

    def _is_denied_twice(self, event: Event) -> bool:
        """As in "never does not go", but not in "cannot and will not go"."""
        first, last = min(event.negation), max(event.negation)
        is_listed = not {"CC", ","}.isdisjoint(self.tags[first:last])
        return first < last and lemma(self.words[last], "RB") == "not" and not is_listed

    def _describe(self, event: Event, scope: _Scope, room: int) -> Variable:
        variable = Variable(f"e{next(self.numbers)}" if self.numbered else "e", EVENT)
        scope.variables.append(variable)
        name = predicate_name(lemma(self.words[i], self.tags[i]) for i in event.positions)
        start, own = len(scope.conjuncts), [atom(name, variable)]
        for argument in _core_first(event.arguments):
            first_word = self.words[argument.positions[0]]
            if argument.role == "ARGM-MOD" and lemma(first_word, "MD") in _POSSIBILITY:
                own.append(atom("Possible", variable))
            elif argument.role != "ARGM-NEG" and (value := self._value(argument, scope, room)):
                own.append(atom(_role_name(argument.role), variable, value))
        scope.conjuncts[start:start] = own
        return variable

    def _value(self, argument: Argument, scope: _Scope, room: int) -> Term | None:
        """A formula for a clause, an event for a noun of action, or else the words themselves."""
        positions, inner = argument.positions, argument.events if room else []
        if len(positions) > 1 and self.lower[positions[0]] in _IMPLIED.get(argument.role, ()):
            positions = positions[1:]
        if inner and self._is_clause(argument):
            return self._clause(argument, scope, room)
        if len(inner) == 1 and self._names_event(positions, inner[0]):
            return self._describe(inner[0], scope, room - 1)
        if inner:
            place = scope.beside if positions[-1] < scope.negated_from else scope.conjuncts
            place.append(self.coordinated(inner, room - 1))
        return entity([self.words[position] for position in positions])

    def _clause(self, argument: Argument, scope: _Scope, room: int) -> Term | None:
        """None for a condition, which goes before the whole formula."""
        formula = self.coordinated(argument.events, room - 1)
        covered = frozenset[int]().union(*(event.covered for event in argument.events))
        opening = itertools.takewhile(lambda i: i not in covered, argument.positions)
        marker = [self.lower[i] for i in opening if self.tags[i] in ("IN", "WRB", "RB")]
        if marker in _CONDITIONS and argument.role not in _CORE:
            scope.conditions.append(formula if marker == ["if"] else operate(NOT, formula))
            return None
        return formula if marker in ([], ["that"]) else atom(predicate_name(marker), formula)

    def _is_clause(self, argument: Argument) -> bool:
        """Whether verbs outside any noun phrase of the argument account for what it says."""
        first, last = argument.positions[0], argument.positions[-1]
        heads = 0
        for event in argument.events:
            start, end = self.noun_phrases.get(event.predicate, (-1, -1))
            in_noun_phrase = first <= start and end <= last + 1
            heads += self.tags[event.predicate].startswith("VB") and not in_noun_phrase
        rest = set(argument.positions).difference(*(event.covered for event in argument.events))
        return heads > 0 and all(
            not self.tags[i].startswith(_CONTENT_TAGS)
            or self.lower[i] == "order"  # of "in order to"
            or is_auxiliary(self.words[i], self.tags[i])
            for i in rest
        )

    def _names_event(self, positions: list[int], event: Event) -> bool:
        """Whether the words are a noun and its arguments, like "the loss of heat"."""
        rest = set(positions) - event.covered
        return (
            self.tags[event.predicate] == "NN"
            and bool(event.arguments)
            and not event.negation
            and all(self.lower[position] in _ARTICLES for position in rest)
        )


def _core_first(arguments: list[Argument]) -> list[Argument]:
    """The first of each core role in numerical order, then the rest as they come."""
    firsts = {x.role: x for x in reversed(arguments) if x.role in _CORE}
    others = [argument for argument in arguments if firsts.get(argument.role) is not argument]
    return [firsts[role] for role in sorted(firsts)] + others


def _role_name(role: str) -> str:
    return _ROLE_NAMES.get(role) or predicate_name(role.lower().split("-")) or role
