"""Event semantics: Davidsonian and neo-Davidsonian formulas from a sentence's role frames.

The frames form a forest, in which each event hangs from the argument that contains its predicate.
In both notations, the first conjunct about an event names it. Davidson's gives that conjunct the
core arguments by position, as in `Make(e, bees, honey)`. The later one has a conjunct for each.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.logic.terms import (
    AND,
    EVENT,
    EXISTS,
    IMPLIES,
    NOT,
    OR,
    UNSPECIFIED,
    Binding,
    Constant,
    LambdaTerm,
    Operation,
    Variable,
    atom,
    bind,
    entity,
    head_and_arguments,
    operate,
    predicate_name,
)
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.roles import Frame, Roles
from lvae_jax.semantics.trees import Tree

_AUXILIARIES = frozenset(["be", "have", "do", "get", "go"])

CORE_ROLES = ("Agent", "Theme", "Arg2", "Arg3", "Arg4", "Arg5")
"""PropBank's ARG0 to ARG5. The first two names are approximations."""

_Rewrite = Callable[[Variable, list[LambdaTerm]], list[LambdaTerm]]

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

    def ancestors(self) -> Iterator["Event"]:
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
        if frame.arguments or _is_event_without_arguments(frame, tags)
    ]
    events = [
        event
        for event in events
        if not _merge_copula_into_adjective(event, events, roles.words, tags)
    ]
    _place_negations(events, roles.words, tags)
    containing: dict[int, list[tuple[Event, Argument]]] = {event.predicate: [] for event in events}
    for event in events:
        for argument in event.arguments:
            for position in containing.keys() & argument.positions:
                containing[position].append((event, argument))
    for event in events:
        smallest_first = sorted(containing[event.predicate], key=lambda x: len(x[1].positions))
        for parent, argument in smallest_first:
            # Two frames may each hold the other's predicate.
            if event not in (parent, *parent.ancestors()):
                event.parent = parent
                argument.events.append(event)
                break
    for event in events:
        if any(x.negation & event.negation for x in event.ancestors()):  # one "not" negates once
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


def _merge_copula_into_adjective(
    copula: Event, events: Sequence[Event], words: Sequence[str], tags: Sequence[str]
) -> bool:
    """If this "be" repeats an adjective's frame, moves its modifiers there and returns True."""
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


def _is_event_without_arguments(frame: Frame, tags: Sequence[str]) -> bool:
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


def to_neo_davidsonian(formula: LambdaTerm) -> LambdaTerm:
    """`Make(e, bees, honey)` becomes `Make(e) ∧ Agent(e, bees) ∧ Theme(e, honey)`."""
    return _rewrite_events(formula, _split_core_arguments)


def to_davidsonian(formula: LambdaTerm) -> LambdaTerm:
    """The inverse. `_` holds the place of a missing argument: `Melt(e, _, ice)`."""
    return _rewrite_events(formula, _gather_core_arguments)


def _rewrite_events(term: LambdaTerm, rewrite: _Rewrite) -> LambdaTerm:
    events = []
    while isinstance(term, Binding) and term.binder == EXISTS and term.variable.type == EVENT:
        events.append(term.variable)
        term = term.body
    if not events:
        return term.with_parts([_rewrite_events(part, rewrite) for part in term.parts])
    is_conjunction = isinstance(term, Operation) and term.operator == AND
    conjuncts = [_rewrite_events(x, rewrite) for x in (term.parts if is_conjunction else [term])]
    for event in events:
        conjuncts = rewrite(event, conjuncts)
    return bind(EXISTS, events, operate(AND, *conjuncts))


def _conjuncts_about(
    event: Variable, conjuncts: list[LambdaTerm]
) -> list[tuple[int, str, list[LambdaTerm]]]:
    """The index, name and further arguments of each conjunct whose first argument is the event."""
    return [
        (index, head.name, arguments[1:])
        for index, (head, arguments) in enumerate(map(head_and_arguments, conjuncts))
        if isinstance(head, Constant) and arguments[:1] == [event]
    ]


def _split_core_arguments(event: Variable, conjuncts: list[LambdaTerm]) -> list[LambdaTerm]:
    about = _conjuncts_about(event, conjuncts)
    if not about:
        return conjuncts
    index, name, arguments = about[0]
    if len(arguments) > len(CORE_ROLES):
        raise InputError(f"{name} has more than {len(CORE_ROLES)} core arguments")
    filled = zip(CORE_ROLES, arguments, strict=False)
    roles = [atom(role, event, value) for role, value in filled if value != UNSPECIFIED]
    return [*conjuncts[:index], atom(name, event), *roles, *conjuncts[index + 1 :]]


def _gather_core_arguments(event: Variable, conjuncts: list[LambdaTerm]) -> list[LambdaTerm]:
    about = _conjuncts_about(event, conjuncts)
    if not about or about[0][2]:
        return conjuncts
    (first, name, _), *others = about
    core: dict[int, LambdaTerm] = {}
    moved = set()
    for index, role, values in others:
        if role in CORE_ROLES and len(values) == 1 and CORE_ROLES.index(role) not in core:
            core[CORE_ROLES.index(role)] = values[0]
            moved.add(index)
    arguments = [core.get(place, UNSPECIFIED) for place in range(max(core, default=-1) + 1)]
    named = [*conjuncts[:first], atom(name, event, *arguments), *conjuncts[first + 1 :]]
    return [conjunct for index, conjunct in enumerate(named) if index not in moved]


def event_formula(roles: Roles, tree: Tree, *, nesting: int) -> LambdaTerm | None:
    """None without a predicate. Events inside more than `nesting` others stay as words."""
    writer = _FormulaBuilder(roles.words, tree)
    events = outermost_events(roles, writer.tags)
    if not events:
        return None
    writer.numbered = len(events) > 1 or any(x.events for x in events[0].arguments)
    return writer.coordinated(events, nesting)


@dataclasses.dataclass
class _QuantifierScope:
    """The variables and conjuncts of one block of ∃, and the conditions on it."""

    negated_from: int = 0
    """The position of its "not", if it has one."""
    beside: list[LambdaTerm] = dataclasses.field(default_factory=list)
    """Conjuncts about an argument before the "not", which stay outside the negation."""
    variables: list[Variable] = dataclasses.field(default_factory=list)
    conjuncts: list[LambdaTerm] = dataclasses.field(default_factory=list)
    conditions: list[LambdaTerm] = dataclasses.field(default_factory=list)


class _FormulaBuilder:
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

    def coordinated(self, events: list[Event], depth_left: int) -> LambdaTerm:
        """The events side by side, as alternatives where "or" parts them."""
        groups = [[self._formula(events[0], depth_left)]]
        for event, alternative in zip(events[1:], self._alternatives(events), strict=True):
            groups += [[]] if alternative else []
            groups[-1].append(self._formula(event, depth_left))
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

    def _formula(self, event: Event, depth_left: int) -> LambdaTerm:
        scope = _QuantifierScope(min(event.negation, default=0))
        self._describe(event, scope, depth_left)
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

    def _describe(self, event: Event, scope: _QuantifierScope, depth_left: int) -> Variable:
        variable = Variable(f"e{next(self.numbers)}" if self.numbered else "e", EVENT)
        scope.variables.append(variable)
        name = predicate_name(lemma(self.words[i], self.tags[i]) for i in event.positions)
        start, own = len(scope.conjuncts), [atom(name, variable)]
        for argument in _core_first(event.arguments):
            first_word = self.words[argument.positions[0]]
            if argument.role == "ARGM-MOD" and lemma(first_word, "MD") in _POSSIBILITY:
                own.append(atom("Possible", variable))
            elif argument.role != "ARGM-NEG" and (
                value := self._value(argument, scope, depth_left)
            ):
                own.append(atom(_role_name(argument.role), variable, value))
        scope.conjuncts[start:start] = own
        return variable

    def _value(
        self, argument: Argument, scope: _QuantifierScope, depth_left: int
    ) -> LambdaTerm | None:
        """A formula for a clause, an event for a noun of action, or else the words themselves."""
        positions, inner = argument.positions, argument.events if depth_left else []
        if len(positions) > 1 and self.lower[positions[0]] in _IMPLIED.get(argument.role, ()):
            positions = positions[1:]
        if inner and self._is_clause(argument):
            return self._clause(argument, scope, depth_left)
        if len(inner) == 1 and self._names_event(positions, inner[0]):
            return self._describe(inner[0], scope, depth_left - 1)
        if inner:
            place = scope.beside if positions[-1] < scope.negated_from else scope.conjuncts
            place.append(self.coordinated(inner, depth_left - 1))
        return entity([self.words[position] for position in positions])

    def _clause(
        self, argument: Argument, scope: _QuantifierScope, depth_left: int
    ) -> LambdaTerm | None:
        """None for a condition, which goes before the whole formula."""
        formula = self.coordinated(argument.events, depth_left - 1)
        covered = frozenset[int]().union(*(event.covered for event in argument.events))
        opening = itertools.takewhile(lambda i: i not in covered, argument.positions)
        marker = [self.lower[i] for i in opening if self.tags[i] in ("IN", "WRB", "RB")]
        if marker in _CONDITIONS and argument.role not in _CORE:
            scope.conditions.append(formula if marker == ["if"] else operate(NOT, formula))
            return None
        return formula if marker in ([], ["that"]) else atom(predicate_name(marker), formula)

    def _is_clause(self, argument: Argument) -> bool:
        """Whether the argument is a clause: its content is verbs outside any noun phrase."""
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
