"""Models that were trained on top of a frozen autoencoder: flows, samplers and dictionaries."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import checked_count
from lvae_jax.data.cleaning import as_text_list
from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.models.bottlenecks.base import Geometry
from lvae_jax.models.config import StackedConfig
from lvae_jax.models.losses.flow_targets import ClusterTarget
from lvae_jax.models.networks.stacked import TABLES, FlowNetwork, base_weights
from lvae_jax.runtime.autoencoder_runner import AttributeController, AutoencoderRunner, Latents
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.runner import Runner
from lvae_jax.runtime.text_rows import TextRows
from lvae_jax.runtime.trained_model import Origin

if TYPE_CHECKING:
    import distrax

Vectors = Float[np.ndarray, "rows width"]

BY_ENCODER = "encoder"
_QUERIES_AT_ONCE = 256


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

    def _draw_latents(self, count: int, key: jax.Array, conditions: TextRows) -> Latents:
        noise_key, cluster_key = jax.random.split(key)
        noise = np.asarray(jax.random.normal(noise_key, (count, self.latent_size)))
        if not isinstance(target := self.config.target, ClusterTarget):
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

    def _draw_latents(self, count: int, key: jax.Array, conditions: TextRows) -> Latents:
        return self._draw_with_attributes({}, count, key)


def base_of(model: StackedModel) -> Model:
    return Model(Origin(model._runner))


def flow_of(model: StackedModel) -> StackedRunner:
    return model._flow


def centres_of(model: object, role: str) -> dict[str, Float[np.ndarray, " latent"]]:
    """By content, if the model has clusters of this role."""
    if not isinstance(model, FlowModel) or not isinstance(
        target := model.config.target, ClusterTarget
    ):
        return {}
    centres = zip(target.contents, model._flow.table("centres"), strict=True)
    return dict(centres) if target.role == role else {}


class DefinitionModel(StackedModel):
    """A dictionary that works both ways, from the recipe `invertible-cvae`.

    One flow maps a word's vector to the latent of its definition, and back. The other methods are
    those of the autoencoder that it was trained over.

    Example:
        ```python
        model = lvae.load("runs/dictionary")
        print(model.define("puppy"), model.lookup("a young dog", n=3))
        ```
    """

    def define(self, words: str | Iterable[str], *, seed: int = 0, **decoding: Any) -> list[str]:
        """Writes a definition for each word.

        Args:
            words: One word or several. If the word vectors came from a column of the training
                data, each word must have been in that data.
            seed, **decoding: As for `decode`.

        Returns:
            One definition a word.

        Example:
            ```python
            model.define(["puppy", "canoe"], beams=4)
            ```
        """
        return self.decode(
            latents_of(self, self._vectors(as_text_list(words))), seed=seed, **decoding
        )

    def lookup(
        self, definitions: str | Iterable[str], *, n: int = 10, among: Iterable[str] | None = None
    ) -> list[list[str]]:
        """Finds the words that fit each definition, by the cosine of their vectors.

        Args:
            definitions: One definition or several.
            n: The most words for each.
            among: The words to choose from. By default, those that it was trained with.

        Returns:
            For each definition its words, best first.

        Example:
            ```python
            model.lookup("a young dog", n=1, among=["puppy", "kitten", "canoe"])
            ```
        """
        count = checked_count("n", n, 1)
        if among is None:
            words, known = list(self._rows), self._flow.table("vectors")
        elif words := list(dict.fromkeys(as_text_list(among))):
            known = self._vectors(words)
        else:
            raise InputError("among: the list of words is empty")
        directions = normalize_rows(known)
        found = vectors_of(self, self.encode(definitions))
        blocks = np.split(found, range(_QUERIES_AT_ONCE, len(found), _QUERIES_AT_ONCE))
        cosines = (row for block in blocks for row in block @ directions.T)
        return [[words[x] for x in np.argsort(-row, kind="stable")[:count]] for row in cosines]

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        words = json.loads(self._flow.table("words").tobytes())
        return {word: row for row, word in enumerate(words)}

    def _vectors(self, words: Sequence[str]) -> Vectors:
        if (column := self.config.target.vectors) == BY_ENCODER:
            return self.encode(words)
        rows = []
        for word in words:
            if (row := self._rows.get(word, self._rows.get(word.lower()))) is None:
                raise InputError(f"the training data had no {column} vector for {word[:40]!r}")
            rows.append(row)
        return self._flow.table("vectors")[rows]


def tile_vectors(vectors: Vectors, size: int) -> Latents:
    """Repeats word vectors to the latent's size, since a flow cannot change a width."""
    return np.tile(vectors, size // vectors.shape[1])


def average_tiles(repeated: Latents, width: int) -> Vectors:
    """The inverse of `tile_vectors`."""
    return repeated.reshape(len(repeated), repeated.shape[1] // width, width).mean(axis=1)


def vector_width(model: DefinitionModel) -> int:
    return model._flow.spec.tables["vectors"][1][1]


def latents_of(model: DefinitionModel, vectors: Vectors) -> Latents:
    """The latent of each word vector's definition."""
    return model._flow.forward(tile_vectors(vectors, model.latent_size))


def vectors_of(model: DefinitionModel, z: Latents) -> Vectors:
    """The word vector that each definition's latent stands for."""
    return average_tiles(model._flow.inverse(z), vector_width(model))
