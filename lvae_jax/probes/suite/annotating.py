"""Finds which layers the chosen probes need, and has our labellers supply them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example
from lvae_jax.data.trees import has_tree
from lvae_jax.nn.parallel import hosts
from lvae_jax.runtime.annotators.examples import Labeller, label_roles, lacking, with_layers
from lvae_jax.runtime.annotators.trained import opened

_DECODE_ROLES = {"interpolation", "arithmetic", "edits"}
_USED_BY = {
    "roles": {"codes", "disentanglement", "clusters", *_DECODE_ROLES},
    "tree": {"linguistic", "groups"},
}


class Annotated(NamedTuple):
    examples: Sequence[Example]
    added: Sequence[str] = ()
    labeller: Labeller | None = None
    """For decoded sentences."""


def annotated(
    examples: Sequence[Example], probes: Collection[str], has_labeller: bool
) -> Annotated:
    """Without the labellers' backbone, as when offline, the probes do what they can."""
    added = lacking(examples, [x for x, users in _USED_BY.items() if users.intersection(probes)])
    if any(has_tree(example, "expression") for example in examples):
        added = [layer for layer in added if layer != "tree"]
    decodes = not has_labeller and bool(_DECODE_ROLES.intersection(probes))
    problem = None
    try:
        for layer in {*added, *["roles"] * decodes}:
            opened(layer)
    except InputError as error:
        problem = str(error)
    if problem := next(filter(None, hosts.exchanged(problem, "opening the labellers")), None):
        log.warning(f"nothing is annotated: {problem}")
        return Annotated(examples)
    if added:
        log.info(f"the data has no {' or '.join(added)}, so ours are used")
    return Annotated(with_layers(examples, added), added, label_roles if decodes else None)
