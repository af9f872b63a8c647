"""Conjunction and disjunction of phrases of any one type."""

import dataclasses
import re
from collections.abc import Sequence

from lvae_jax.semantics.logic.derivation import Derivation, joined
from lvae_jax.semantics.logic.montague.limits import outside, word_of
from lvae_jax.semantics.logic.terms import AND, LAMBDA, NOT, OR, Variable, bind, operate
from lvae_jax.semantics.logic.types import Function
from lvae_jax.semantics.trees import Tree

_CONNECTIVES = {"and": AND, "but": AND, "&": AND, "or": OR, "nor": OR}
_OPENERS = {"both": "and", "either": "or", "neither": "nor"}


@dataclasses.dataclass(frozen=True)
class Coordination:
    conjuncts: list[Tree]
    word: str

    @property
    def connective(self) -> str:
        return _CONNECTIVES[self.word]

    def of(self, parts: Sequence[Derivation]) -> Derivation:
        """The conjuncts' meanings joined point by point: `λx.(Fly(x) ∧ Sting(x))`."""
        kind = parts[0].type
        variables = [Variable("c", kind.argument)] if isinstance(kind, Function) else []
        body = operate(self.connective, *(part.term(*variables) for part in parts))
        body = operate(NOT, body) if self.word == "nor" else body
        phrase = self.phrase([part.phrase for part in parts])
        return joined(bind(LAMBDA, variables, body), *parts, phrase=phrase)

    def phrase(self, conjuncts: Sequence[str]) -> str:
        return "neither " * (self.word == "nor") + f" {self.word} ".join(conjuncts)


def coordination(nodes: Sequence[Tree]) -> Coordination | None:
    """Reads "a, b and c" or "either a or b", each conjunct one node. None without a conjunction."""
    if not any(node.label == "CC" for node in nodes):
        return None
    opener = _OPENERS.get(word_of(nodes[0]))
    listed = nodes[1:] if opener else nodes
    words = {word_of(node) for node in listed if node.label == "CC"}
    shape = "".join({"CC": "&", ",": ","}.get(node.label, "x") for node in listed)
    if len(words) > 1:
        raise outside("different conjunctions in one list", *nodes)
    word = next(iter(words), "")
    paired = opener == word if opener else word != "nor"
    if word not in _CONNECTIVES or not paired or not re.fullmatch(r"x(?:(?:,?&|,)x)*?,?&x", shape):
        raise outside("a coordination with shared or unbracketed parts", *nodes)
    return Coordination([node for node in listed if node.label not in ("CC", ",")], word)
