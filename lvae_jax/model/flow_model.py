"""An autoencoder whose latents pass through a flow."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from lvae_jax.bottlenecks.bottleneck import Geometry
from lvae_jax.data.tokens import TokenRows
from lvae_jax.model.compiled import in_blocks, run
from lvae_jax.model.flow_blueprint import TABLES, FlowNetwork, OverBlueprint
from lvae_jax.model.model import Model, Tagger
from lvae_jax.model.runner import Latents, Runner, Tags
from lvae_jax.model.steerer import Steerer
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.flow_targets import Clusters
from lvae_jax.parallel.mesh import Layout

_FEWEST_ROWS, _MOST_ROWS = 64, 1024


@dataclasses.dataclass(frozen=True)
class FlowRunner:
    blueprint: OverBlueprint
    weights: Weights
    layout: Layout

    def forward(self, z: Latents) -> Latents:
        return self.all(FlowNetwork.forward, z) if len(z) else z

    def inverse(self, u: Latents) -> Latents:
        return self.all(FlowNetwork.inverse, u) if len(u) else u

    def inverse_error(self, z: Latents) -> float:
        """The largest error in any number after going there and back."""
        return float(np.abs(self.inverse(self.forward(z)) - z).max())

    def table(self, name: str) -> np.ndarray:
        return np.asarray(self.layout.fetch(self.weights[TABLES + name]))

    def all(self, method: Callable[..., Any], inputs: Any) -> Any:
        """`inputs` and the outputs are trees of arrays with the same rows."""
        count = len(jax.tree.leaves(inputs)[0])
        size = self.layout.rows_for(_FEWEST_ROWS if count <= _FEWEST_ROWS else _MOST_ROWS)
        program = self.blueprint.skeleton, self.layout, method, (), self.weights
        return in_blocks(lambda block, _: run(*program, (block,)), inputs, size)


class OverBase(Model):
    """A model that was trained on top of another."""

    def __init__(
        self, flow: FlowRunner, base: Runner, folder: Path | None, step: int | None, tagger: Tagger
    ) -> None:
        super().__init__(base, folder, step, tagger)
        self._flow = flow

    @property
    def config(self) -> Any:
        return self._flow.blueprint.config


class FlowModel(OverBase):
    """`encode` gives T(z), and `decode` takes it."""

    @property
    def groups(self) -> dict[str, slice]:
        """None: the flow mixes any that its base has."""
        return {}

    @property
    def _geometry(self) -> Geometry:
        return [(self.latent_size, 0.0)]

    @property
    def _steerer(self) -> Steerer | None:
        return None

    def _means(self, tokens: TokenRows, tags: Tags) -> Latents:
        return self._flow.forward(super()._means(tokens, tags))

    def _decode(
        self,
        z: np.ndarray,
        seed: int,
        options: dict[str, Any],
        tags: Tags,
        lengths: np.ndarray | None = None,
    ) -> list[str]:
        return super()._decode(self._flow.inverse(z), seed, options, tags, lengths)

    def _drawn(self, count: int, key: jax.Array, tags: Tags) -> Latents:
        noise_key, cluster_key = jax.random.split(key)
        noise = np.asarray(jax.random.normal(noise_key, (count, self.latent_size)))
        if not isinstance(target := self.config.target, Clusters):
            return noise
        centres = self._flow.table("centres")
        chosen = np.asarray(jax.random.randint(cluster_key, (count,), 0, len(centres)))
        return centres[chosen] + target.variance**0.5 * noise


def base_of(model: OverBase) -> Model:
    return Model(model._runner, tagger=model._tagger)


def flow_of(model: OverBase) -> FlowRunner:
    return model._flow


def centres_of(model: object, role: str) -> dict[str, Float[np.ndarray, " latent"]]:
    """By content, if the model has clusters of this role."""
    if not isinstance(model, FlowModel) or not isinstance(target := model.config.target, Clusters):
        return {}
    centres = zip(target.contents, model._flow.table("centres"), strict=True)
    return dict(centres) if target.role == role else {}
