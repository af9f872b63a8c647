"""A sampler over a frozen autoencoder: its network, its blueprint and the model that users hold."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.heads.head import Losses, TaskBatch
from lvae_jax.model.config import SamplerConfig
from lvae_jax.model.flow_blueprint import OverBlueprint, OverNetwork
from lvae_jax.model.flow_model import OverBase
from lvae_jax.model.runner import Latents, Tags
from lvae_jax.model.steerer import Steerer
from lvae_jax.samplers.sampler import Sampling


class SamplerNetwork(OverNetwork):
    def __init__(self, blueprint: "SamplerBlueprint", rngs: nnx.Rngs) -> None:
        super().__init__(blueprint)
        config = blueprint.config
        self.sampling = Sampling(config.sampler, blueprint.size, config.attributes.counts, rngs)

    def __call__(
        self, batch: TaskBatch, key: PRNGKeyArray | None = None
    ) -> tuple[Losses, Float[Array, " batch"]]:
        losses = self.sampling.losses(jnp.asarray(batch.inputs), jnp.asarray(batch.targets), key)
        return losses, jnp.asarray(batch.weights)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SamplerBlueprint(OverBlueprint):
    entry: ClassVar[str] = "sampler"

    config: SamplerConfig

    def _build(self, rngs: nnx.Rngs) -> SamplerNetwork:
        return SamplerNetwork(self, rngs)


class SamplerModel(OverBase):
    """It encodes and decodes as its base does."""

    @property
    def _steerer(self) -> Steerer:
        return self._sampler

    @functools.cached_property
    def _sampler(self) -> Steerer:
        network = self._flow.blueprint.skeleton.fill(self._flow.weights)
        module, config = self._runner.on_this_host(network.sampling), self.config
        return Steerer(module, config.attributes, composes=config.sampler.composes)

    def _drawn(self, count: int, key: jax.Array, tags: Tags) -> Latents:
        return self._drawn_with({}, count, key)
