"""What words are called in a formula."""

from collections.abc import Iterable, Sequence

from lvae_jax.semantics.logic.terms import UNSPECIFIED, Constant
from lvae_jax.semantics.logic.types import ENTITY


def predicate_name(words: Iterable[str]) -> str:
    """`pick up` is PickUp."""
    return "".join(word[:1].upper() + word[1:] for word in words)


def entity(words: Sequence[str]) -> Constant:
    """`the old hive ,` is the_old_hive."""
    kept = [word for word in words if word.strip(".,;:!?\"'`-()[]_")]
    name = "_".join(kept or words)
    return Constant("underscore" if name == UNSPECIFIED.name else name, ENTITY)
