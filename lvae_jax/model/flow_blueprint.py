"""A network over a frozen autoencoder, such as a flow, and all that is needed to build it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.backbones.architecture import Side
from lvae_jax.distributions.flow import Flow, Points
from lvae_jax.heads.head import Losses, TaskBatch
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.config import FlowConfig, OverConfig
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.objectives.flow_targets import Definitions

BASE, TABLES = "base/", "tables/"

Tables = Mapping[str, tuple[str, tuple[int, ...]]]
"""By name, the type and shape of what the target keeps of its data."""


class OverNetwork(nnx.Module):
    """It holds the base model's own weights too, so that its folder needs no other."""

    def __init__(self, blueprint: "OverBlueprint") -> None:
        base = blueprint.base.skeleton.shapes(nnx.Param, Fitted)
        self.base = nnx.Dict({n: Fitted(jnp.zeros(x.shape, x.dtype)) for n, x in base.items()})
        self.tables = nnx.Dict(
            {
                name: Fitted(jnp.zeros(shape, kind))
                for name, (kind, shape) in blueprint.tables.items()
            }
        )


class FlowNetwork(OverNetwork):
    def __init__(self, blueprint: "FlowBlueprint", rngs: nnx.Rngs) -> None:
        super().__init__(blueprint)
        self.config, self.flow = blueprint.config, Flow(blueprint.config.flow, blueprint.size, rngs)

    def __call__(
        self, batch: TaskBatch, key: PRNGKeyArray | None = None
    ) -> tuple[Losses, Float[Array, " batch"]]:
        x, target = jnp.asarray(batch.inputs), self.config.target
        if key is not None:
            key, noise_key = jax.random.split(key)
            x += target.noise * jnp.exp(self.flow.source[1]) * jax.random.normal(noise_key, x.shape)
        losses = target.losses(self.flow.bijector(key), x, batch.targets)
        if isinstance(target, Definitions):
            weights = jnp.array([target.define, target.lookup]) / self.tables["mean_losses"][...]
            losses = {name: w * losses[name] for name, w in zip(losses, weights, strict=True)}
        return losses, jnp.asarray(batch.weights)

    def forward(self, z: Points) -> Points:
        return self.flow.bijector().forward(z)

    def inverse(self, u: Points) -> Points:
        return self.flow.bijector().inverse(u)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OverBlueprint(BaseBlueprint[Any]):
    entry: ClassVar[str]
    """Its name in a folder's description."""

    config: OverConfig
    base: Blueprint
    tables: Tables

    @classmethod
    def over(cls, base: Blueprint, config: OverConfig, tables: Tables) -> Self:
        return cls(
            config=config,
            precision="float32",
            backbones=base.backbones,
            tokenizers=base.tokenizers,
            copies=base.copies,
            base=base,
            tables=tables,
        )

    def max_length(self, side: Side) -> int:
        return self.base.max_length(side)

    def token_limit(self, side: Side) -> int:
        return self.base.token_limit(side)

    def needs_every_character(self, side: Side) -> bool:
        return self.base.needs_every_character(side)

    @property
    def size(self) -> int:
        return self.base.skeleton.abstract.bottleneck.size


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlowBlueprint(OverBlueprint):
    entry: ClassVar[str] = "flow"

    config: FlowConfig

    def _build(self, rngs: nnx.Rngs) -> FlowNetwork:
        return FlowNetwork(self, rngs)


def base_weights(weights: Weights) -> Weights:
    return {name.removeprefix(BASE): x for name, x in weights.items() if name.startswith(BASE)}
