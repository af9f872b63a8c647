"""The nodes of a tree with their places in the sentence, and what each is taken to mean."""

import dataclasses
from collections.abc import Iterable, Sequence

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.trees import Tree


@dataclasses.dataclass(frozen=True)
class Meaning:
    top: Concept
    """What a larger phrase points to."""
    heads: tuple[Concept, ...]
    """What takes the arguments: each conjunct, or the verb below a modal."""
    role: str = ""
    """How it modifies a larger phrase, if its own words say so."""

    @classmethod
    def of(cls, concept: Concept, role: str = "") -> "Meaning":
        return cls(concept, (concept,), role)

    @property
    def anchor(self) -> Concept:
        """What takes the modifiers."""
        return self.heads[0] if len(self.heads) == 1 else self.top

    def as_role(self, role: str) -> "Meaning":
        return dataclasses.replace(self, role=role)


@dataclasses.dataclass(eq=False)
class Phrase:
    label: str
    start: int = 0
    end: int = 0
    children: list["Phrase"] = dataclasses.field(default_factory=list)
    parent: "Phrase | None" = None
    word: str = ""
    """Empty above the parts of speech, as is the lemma."""
    lemma: str = ""
    meaning: Meaning | None = None
    is_copula: bool = False

    def is_a(self, *prefixes: str) -> bool:
        return self.label.startswith(prefixes)

    @property
    def leaves(self) -> list["Phrase"]:
        return [self] if self.word else [x for child in self.children for x in child.leaves]

    @property
    def first_leaf(self) -> "Phrase":
        phrase = self
        while phrase.children:
            phrase = phrase.children[0]
        return phrase

    @property
    def last_leaf(self) -> "Phrase":
        phrase = self
        while phrase.children:
            phrase = phrase.children[-1]
        return phrase


def phrases_of(tree: Tree) -> list[Phrase]:
    """Every node, children before their parent and so the root last."""
    ordered: list[Phrase] = []
    position = 0

    def visit(node: Tree, parent: Phrase | None) -> Phrase:
        nonlocal position
        phrase = Phrase(node.label, position, parent=parent)
        if node.is_preterminal:
            phrase.word = str(node.children[0])
            phrase.lemma = lemma(phrase.word, node.label).lower()
            position += 1
        for branch in node.branches:
            phrase.children.append(visit(branch, phrase))
        phrase.end = position
        ordered.append(phrase)
        return phrase

    visit(tree, None)
    return ordered


def first(phrases: Iterable[Phrase], *prefixes: str) -> Phrase | None:
    """The first phrase that means something and whose label starts with one of the prefixes."""
    return next((x for x in phrases if x.meaning and x.is_a(*prefixes)), None)


def head_of(phrases: Sequence[Phrase], *preferences: tuple[str, ...]) -> Phrase | None:
    """The first phrase of the most preferred kind there is, or else the first of any kind."""
    return next((x for kinds in (*preferences, ("",)) if (x := first(phrases, *kinds))), None)
