"""An encoder with a head: its network, and all that is needed to build it but its weights."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.backbones.architecture import Side
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.heads.head import Losses, TaskBatch
from lvae_jax.heads.pairs import Joint
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.model.config import TaskConfig


class TaskNetwork(nnx.Module):
    def __init__(self, encoder: PooledEncoder, head: Any) -> None:
        self.encoder, self.head = encoder, head

    def __call__(
        self, batch: TaskBatch, key: PRNGKeyArray | None = None
    ) -> tuple[Losses, Float[Array, " batch"]]:
        losses = self.head.losses(self.encoder, batch.inputs, batch.targets, key)
        return losses, jnp.asarray(batch.weights)


@dataclasses.dataclass(frozen=True)
class TaskBlueprint(BaseBlueprint[TaskNetwork]):
    config: TaskConfig

    def max_length(self, side: Side) -> int:
        is_pair = isinstance(self.config.head, Joint)
        markers = self.tokenizers[side].backend.num_special_tokens_to_add(is_pair)
        room = self.backbones[side].architecture.positions - markers
        return min(self.config.max_length, room // (1 + is_pair))

    def _build(self, rngs: nnx.Rngs) -> TaskNetwork:
        architecture = self.backbones["encoder"].architecture
        encoder = self.config.encoder.build(architecture, self.precision, rngs)
        return TaskNetwork(encoder, self.config.head.build(encoder, self.precision, rngs))
