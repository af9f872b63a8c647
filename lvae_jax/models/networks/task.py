"""An encoder with a head: a sentence encoder, a cross-encoder, a tagger or a parser."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.models.batch import Batch
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.losses.term import Outputs
from lvae_jax.models.networks.base import ModelNetwork, check_trainable

if TYPE_CHECKING:
    from lvae_jax.models.spec import ModelSpec


class TaskNetwork(ModelNetwork):
    def __init__(self, spec: "ModelSpec[TaskConfig]", rngs: nnx.Rngs) -> None:
        architecture = spec.backbones["encoder"].architecture
        self.encoder = spec.config.encoder.build(architecture, spec.precision, rngs)
        self.head = spec.config.head.build(self.encoder, spec.precision, rngs)

    def __call__(self, batch: Batch, key: PRNGKeyArray | None = None) -> Outputs:
        check_trainable(batch)
        losses = self.head.losses(self.encoder, batch.source, batch.target, key)
        return Outputs(head_losses=losses, weights=jnp.asarray(batch.weights))

    def encode(self, batch: Batch) -> Float[Array, "batch pooled"]:
        return self.encoder.pooled(batch.source)
