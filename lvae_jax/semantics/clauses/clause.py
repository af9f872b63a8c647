"""The anatomy of a clause: its subject, its verbs and what depends on them."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property

from lvae_jax.semantics.clauses.editing import (
    QUESTIONS,
    Path,
    at,
    children,
    content,
    leaves,
    lower_words,
    wording,
)
from lvae_jax.semantics.clauses.nouns import is_quantified, is_time
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

FINITE = frozenset({"VBZ", "VBP", "VBD", "MD"})
_NEGATIVE = word_set(
    "not n't nt never no none nobody nothing nowhere neither nor hardly barely scarcely rarely"
    " seldom only cannot lack lacks lacked"
)
_FLOATING = ("all", "both", "each", "self", "selves")


def is_verb(tree: Tree) -> bool:
    return tree.is_preterminal and (tree.label.startswith("VB") or tree.label in ("MD", "TO"))


def base_form(verb: Tree) -> str:
    return lemma(wording(verb), verb.label)


def first_verb(tree: Tree) -> Tree | None:
    """The verb that a clause or verb phrase opens with, which bears its tense if it has one."""
    for child in tree.branches:
        if is_verb(child):
            return child
        if child.label == "VP":
            return first_verb(child)
    return None


def verb_tag(tree: Tree) -> str:
    verb = first_verb(tree)
    return verb.label if verb else ""


def is_coordination(tree: Tree) -> bool:
    return any(child.label in ("CC", "CONJP") for child in tree.branches[1:])


def stands_alone(tree: Tree) -> bool:
    """Whether this is a statement, an order or a question, and not a fragment of one."""
    if tree.label != "S":
        return tree.label in QUESTIONS | {"SINV"} and not tree.is_preterminal
    if not any(child.label == "VP" for child in tree.branches):
        return any(map(stands_alone, tree.branches))
    return verb_tag(tree) in FINITE or Clause(tree).is_order


def is_statement(tree: Tree) -> bool:
    """Whether this has a subject and a tensed verb, or joins clauses of which the first has."""
    clause = Clause(tree)
    if clause.predicate_path:
        return verb_tag(tree) in FINITE and any(x.label in ("NP", "S") for _, x in clause.opening)
    return tree.label == "S" and any(map(is_statement, tree.branches[:2]))


@dataclasses.dataclass(frozen=True)
class Clause:
    """A view of a tree. What is not an S over a verb phrase has no subject and no dependents."""

    tree: Tree

    @cached_property
    def predicate_path(self) -> Path | None:
        found = (path for path, child in children(self.tree) if child.label == "VP")
        return next(found, None) if self.tree.label == "S" else None

    @cached_property
    def opening(self) -> list[tuple[Path, Tree]]:
        """What comes before the verb phrase, with the subject."""
        return [x for x in children(self.tree) if x[0] < (self.predicate_path or ())]

    @cached_property
    def subject_path(self) -> Path | None:
        found = [(path, child) for path, child in self.opening if child.label == "NP"]
        if len(found) > 1 and (is_time(found[-1][1]) or wording(found[-1][1]).endswith(_FLOATING)):
            found.pop()
        return found[-1][0] if found else None

    @property
    def subject(self) -> Tree | None:
        return at(self.tree, self.subject_path) if self.subject_path else None

    @property
    def is_order(self) -> bool:
        return verb_tag(self.tree) == "VB" and self.subject is None

    @cached_property
    def fronted(self) -> list[tuple[Path, Tree]]:
        """The phrases before the subject, or before the verb of an order."""
        if self.subject_path:
            return [x for x in self.opening if x[0] < self.subject_path]
        return self.opening if self.is_order else []

    @cached_property
    def spine(self) -> list[tuple[Path, Tree]]:
        """The verb phrases from the first auxiliary's down to the main verb's or a coordination."""
        found, path = [], self.predicate_path
        while path:
            node = at(self.tree, path)
            found.append((path, node))
            below = [x for x, child in children(node, path) if child.label == "VP"]
            path = below[0] if len(below) == 1 and not is_coordination(node) else None
        return found

    @cached_property
    def dependents(self) -> list[tuple[Path, Tree]]:
        """The phrases that follow the verbs, in order."""
        if not self.predicate_path:
            return []
        found = [x for path, node in self.spine for x in children(node, path)]
        found += [x for x in children(self.tree) if x[0] > self.predicate_path]
        phrases = [x for x in found if not x[1].is_preterminal and x[1].label != "VP"]
        return sorted(phrases, key=lambda x: x[0])

    @cached_property
    def verb(self) -> str:
        """The main verb's dictionary form. Of coordinated verbs, the last one's."""
        node = self.spine[-1][1] if self.spine else None
        while node and (below := [x for x in node.branches if x.label == "VP" or is_verb(x)]):
            node = below[-1]
        return base_form(node) if node and is_verb(node) else ""

    @property
    def is_passive(self) -> bool:
        if len(self.spine) < 2 or verb_tag(self.spine[-1][1]) != "VBN":
            return False
        auxiliary = first_verb(self.spine[-2][1])
        return auxiliary is not None and base_form(auxiliary) in ("be", "get")

    @property
    def is_elliptical(self) -> bool:
        """Whether it breaks off at an auxiliary, as "Ann did not" does, and so needs another."""
        auxiliary = self.verb in ("be", "do", "have") or (
            bool(self.spine) and verb_tag(self.spine[-1][1]) in ("MD", "TO")
        )
        said = (wording(x) for _, x in self.dependents)
        return auxiliary and all(x in ("too", "never", "not", "so", "either") for x in said)

    @cached_property
    def tense(self) -> str:
        """The tag of the tensed verb, or of the first clause's if there are several."""
        tags = (x.label for x in leaves(self.tree) if x.label in FINITE)
        return verb_tag(self.tree) or next(tags, "")

    @cached_property
    def is_negative(self) -> bool:
        """Whether a word such as "not" or "only" makes it unsafe to leave anything out."""
        return not _NEGATIVE.isdisjoint(lower_words(*self._own_words(self.tree)))

    @property
    def is_general(self) -> bool:
        """Whether the subject is such as "every bee", which a second sentence cannot take up."""
        return self.subject is not None and is_quantified(self.subject)

    def _own_words(self, node: Tree) -> Iterator[Tree]:
        for child in content(node):
            if child.is_preterminal:
                yield child
            elif child.label not in ("S", "SBAR"):
                yield from self._own_words(child)

    def before(self, path: Path) -> list[Tree]:
        """The dependents that come between the main verb and the one at `path`."""
        if not self.spine:
            return []
        main, node = self.spine[-1]
        start = next((x for x, child in children(node, main) if is_verb(child)), main)
        return [child for x, child in self.dependents if start < x < path]
