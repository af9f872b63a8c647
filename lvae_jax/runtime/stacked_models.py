"""Models that were trained on top of a frozen autoencoder: flows and samplers."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float

from lvae_jax.models.bottlenecks.bottleneck import Geometry
from lvae_jax.models.config import StackedConfig
from lvae_jax.models.losses.flow_targets import Clusters
from lvae_jax.models.networks.stacked import TABLES, FlowNetwork, base_weights
from lvae_jax.runtime.attribute_controller import AttributeController
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner, Latents
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.runner import Runner
from lvae_jax.runtime.text_rows import TextRows
from lvae_jax.runtime.trained_model import Origin

if TYPE_CHECKING:
    import distrax


@dataclasses.dataclass(frozen=True)
class StackedRunner(Runner[StackedConfig]):
    """Its weights include those of the base model, under `BASE`."""

    @functools.cached_property
    def base(self) -> AutoencoderRunner:
        return AutoencoderRunner(
            self.spec.autoencoder, base_weights(self.weights), self.layout, self.batch_size
        )

    def forward(self, z: Latents) -> Latents:
        return self.map_vectors(FlowNetwork.forward, z) if len(z) else z

    def inverse(self, u: Latents) -> Latents:
        return self.map_vectors(FlowNetwork.inverse, u) if len(u) else u

    def inverse_error(self, z: Latents) -> float:
        """The largest error in any number after going there and back."""
        return float(np.abs(self.inverse(self.forward(z)) - z).max())

    def table(self, name: str) -> np.ndarray:
        return np.asarray(self.layout.fetch(self.weights[TABLES + name]))


class StackedModel(Model):
    """A model that was trained on top of another."""

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        assert isinstance(origin.runner, StackedRunner)
        self._flow, self._runner = origin.runner, origin.runner.base

    @property
    def config(self) -> Any:
        """The settings of the flow or the sampler."""
        return self._flow.spec.config


class FlowModel(StackedModel):
    """`encode` gives T(z) for an invertible network T, and `decode` takes it."""

    @property
    def groups(self) -> dict[str, slice]:
        """None: the flow mixes any that its base has."""
        return {}

    @property
    def _geometry(self) -> Geometry:
        return [(self.latent_size, 0.0)]

    @property
    def _controller(self) -> AttributeController | None:
        return None

    def _to_base(self, z: Latents) -> Latents:
        return self._flow.inverse(z)

    def _from_base(self, z: Latents) -> Latents:
        return self._flow.forward(z)

    def _from_base_posterior(self, posterior: "distrax.Distribution") -> "distrax.Distribution":
        from lvae_jax.models.posterior import FlowedPosterior  # distrax is slow to import

        return FlowedPosterior(posterior, self._flow.on_this_host(self._flow.network.flow))

    def _drawn(self, count: int, key: jax.Array, conditions: TextRows) -> Latents:
        noise_key, cluster_key = jax.random.split(key)
        noise = np.asarray(jax.random.normal(noise_key, (count, self.latent_size)))
        if not isinstance(target := self.config.target, Clusters):
            return noise
        centres = self._flow.table("centres")
        chosen = np.asarray(jax.random.randint(cluster_key, (count,), 0, len(centres)))
        return centres[chosen] + target.variance**0.5 * noise


class SamplerModel(StackedModel):
    """It encodes and decodes as its base does, and draws latents with given attributes."""

    @property
    def _controller(self) -> AttributeController:
        return self._sampler

    @functools.cached_property
    def _sampler(self) -> AttributeController:
        module, config = self._flow.on_this_host(self._flow.network.sampling), self.config
        return AttributeController(module, config.attributes, composes=config.sampler.composes)

    def _drawn(self, count: int, key: jax.Array, conditions: TextRows) -> Latents:
        return self._drawn_with({}, count, key)


def base_of(model: StackedModel) -> Model:
    return Model(Origin(model._runner))


def flow_of(model: StackedModel) -> StackedRunner:
    return model._flow


def centres_of(model: object, role: str) -> dict[str, Float[np.ndarray, " latent"]]:
    """By content, if the model has clusters of this role."""
    if not isinstance(model, FlowModel) or not isinstance(target := model.config.target, Clusters):
        return {}
    centres = zip(target.contents, model._flow.table("centres"), strict=True)
    return dict(centres) if target.role == role else {}
