"""Supervises the first dimensions of the latent with a sentence's semantic roles."""

import dataclasses
import re
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.data.example import Example, role_tags
from lvae_jax.models.losses.term import Logs, Outputs, Supervised

_ROLE = re.compile(r"V|([CR]-)?ARG\S+")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RolePresence(Supervised):
    """Dimension i of z is the logit of "the sentence has `roles[i]`" (Locatello et al. 2020).

    The loss is the binary cross-entropy, summed over the roles, in nats a sentence.
    """

    kind = "role_presence"
    layer = "roles"

    roles: tuple[str, ...] = ("ARG0", "ARG2", "ARGM-MOD", "ARGM-NEG", "ARGM-LOC", "ARGM-TMP")
    weight: float = bounded(1.0, least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.roles or not all(map(_ROLE.fullmatch, self.roles)):
            raise InputError(f"terms.{self.kind}.roles must be PropBank roles, not {self.roles}")

    @property
    def width(self) -> int:
        return len(self.roles)

    def labels(self, examples: Sequence[Example]) -> Float[np.ndarray, "rows width"]:
        found = (role_tags(example) for example in examples)
        rows = [[x in tags if tags else np.nan for x in self.roles] for tags in found]
        return np.array(rows, np.float32)

    def given(
        self, labels: Float[Array, "batch width"], outputs: Outputs
    ) -> tuple[Float[Array, ""], Logs]:
        logits, known = outputs.z[:, : self.width], ~jnp.isnan(labels)
        losses = optax.sigmoid_binary_cross_entropy(logits, jnp.where(known, labels, 0))
        nll = outputs.average(jnp.where(known, losses, 0).sum(axis=1))
        return self.weight * nll, {self.kind: nll}
