"""Encoders: a backbone with its input noise, pooling and whitening, from tokens to features."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Settings, bounded
from lvae_jax.data.streaming import DiskArray, row_blocks
from lvae_jax.data.tokens import Tokens, TokenValues
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.families import TensorLocation
from lvae_jax.nn.backbones.network import Hidden, Network
from lvae_jax.nn.backbones.sentence_pipeline import Pooling, SentencePipeline, Stage
from lvae_jax.nn.backbones.tensor_files import check_intact, list_tensors, read_tensor, weight_files
from lvae_jax.nn.backbones.tuning import BackboneSettings
from lvae_jax.nn.layers import ACTIVATIONS
from lvae_jax.nn.packing import Packing
from lvae_jax.nn.precision import Precision, matmul
from lvae_jax.nn.weights import FittedWeight


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise(Settings):
    """Damage to the encoder's input in training, for a denoising autoencoder (Shen et al. 2020).

    The first and the last token, which are markers in most vocabularies, are spared.
    """

    drop: float = bounded(0.0, least=0, most=1)
    substitute: float = bounded(0.0, least=0, most=1)
    """The share of tokens that become a random one."""
    shuffle: int = bounded(0, least=0, most=10_000)
    """A token moves at most this many places."""

    def __bool__(self) -> bool:
        return bool(self.drop or self.substitute or self.shuffle)

    def __call__(self, tokens: Tokens, vocabulary: int, key: PRNGKeyArray) -> Tokens:
        ids, mask = jnp.asarray(tokens.ids), jnp.asarray(tokens.mask)
        chance_key, id_key = jax.random.split(key)
        dropping, changing, moving = jax.random.uniform(chance_key, (3, *ids.shape))
        places, last = jnp.arange(ids.shape[1]), mask.sum(axis=1, keepdims=True) - 1
        inner = (places > 0) & (places < last)
        others = jax.random.randint(id_key, ids.shape, 0, vocabulary)
        ids = jnp.where(inner & (changing < self.substitute), others, ids)
        kept = mask & ~(inner & (dropping < self.drop))
        ranks = places + (self.shuffle + 1) * jnp.where(inner, moving, places > 0)
        order = jnp.argsort(jnp.where(kept, ranks, jnp.inf), axis=1)
        ids, kept = (jnp.take_along_axis(x, order, axis=1) for x in (ids, kept))
        return tokens._replace(ids=ids, mask=kept)


Mask = Bool[Array, "batch seq"]
Pooled = Float[Array, "batch embed"]


def pool(pooling: Pooling, state: Hidden, mask: Mask) -> Pooled:
    """Pools the states of each sentence's tokens to one vector. Rows are padded on the right."""
    count = jnp.maximum(mask.sum(axis=1, keepdims=True), 1)
    if pooling == "cls":
        return state[:, 0]
    if pooling == "last":
        return state[jnp.arange(len(state)), count[:, 0] - 1]
    if pooling == "max":
        return jnp.where(mask[..., None], state, state[:, :1]).max(axis=1)
    if pooling == "weighted_mean":
        return _masked_sum(state * mask.cumsum(axis=1)[..., None], mask) / (count * (count + 1) / 2)
    return _masked_sum(state, mask) / (count if pooling == "mean" else jnp.sqrt(count))


def _masked_sum(state: Hidden, mask: Mask) -> Pooled:
    return jnp.where(mask[..., None], state, 0).sum(axis=1)


class AttentionPooling(nnx.Module):
    """A mean with weights softmax(gelu(state . query)), as in Hu et al. (2022)."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.query = nnx.Param(0.1 * width**-0.5 * jax.random.normal(rngs.params(), (width,)))

    def __call__(self, state: Hidden, mask: Mask) -> Pooled:
        scores = jax.nn.gelu((state * self.query[...]).sum(axis=-1))
        return _masked_sum(state * jax.nn.softmax(scores, where=mask)[..., None], mask)


_ACTIVATIONS = {**ACTIVATIONS, "identity": lambda x: x, "tanh": jnp.tanh}
_STORED = {
    "kernel": TensorLocation("linear.weight", transposed=True),
    "bias": TensorLocation("linear.bias"),
}


class _StageDense(nnx.Module):
    """Never trained, but small, so it is saved with the model and needs no hash of its own."""

    def __init__(self, inputs: int, stage: Stage) -> None:
        self.kernel = FittedWeight(jnp.zeros((inputs, stage.outputs)))
        self.bias = FittedWeight(jnp.zeros(stage.outputs)) if stage.bias else None

    def __call__(self, x: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        y = matmul(x, self.kernel[...], "float32")
        return y if self.bias is None else y + self.bias[...]


class SentenceStages(nnx.Module):
    """The dense layers and norms that follow the pooling of a sentence-transformers model."""

    def __init__(self, width: int, stages: Sequence[Stage]) -> None:
        self.stages, layers = tuple(stages), {}
        for index, stage in enumerate(stages):
            if stage.folder:
                layers[f"dense_{index}"], width = _StageDense(width, stage), stage.outputs
        self.layers, self.width = nnx.Dict(layers), width

    @property
    def normalises(self) -> bool:
        return bool(self.stages) and not self.stages[-1].folder

    def __call__(self, x: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        for index, stage in enumerate(self.stages):
            if stage.folder:
                x = _ACTIVATIONS[stage.activation](self.layers[f"dense_{index}"](x))
            else:
                x *= jax.lax.rsqrt(jnp.maximum(jnp.square(x).sum(axis=1, keepdims=True), 1e-24))
        return x

    def read_weights(self, folder: Path) -> Iterator[tuple[str, np.ndarray]]:
        """Reads its weights from the backbone's `folder`, by their paths in this module."""
        for name, layer in self.layers.items():
            place = folder / str(self.stages[int(name.removeprefix("dense_"))].folder)
            for file in (files := weight_files(place)):
                check_intact(file)
            tensors = list_tensors(files)
            for leaf, stored in _STORED.items():
                if (weight := getattr(layer, leaf)) is None:
                    continue
                if stored.name not in tensors:
                    raise InputError(f"{place}: the tensor {stored.name!r} is missing")
                wanted = jax.ShapeDtypeStruct(weight.get_value().shape, np.float32)
                yield f"layers/{name}/{leaf}", read_tensor(tensors[stored.name], stored, wanted)


_LEAST_DEVIATION = 1e-3  # of the typical one, so that a constant feature is not blown up


class Whitening(nnx.Module):
    """A fixed map to decorrelated features of like size, so that later layers learn fast."""

    def __init__(self, features: int, components: int) -> None:
        self.mean = FittedWeight(jnp.zeros(features))
        self.directions = FittedWeight(jnp.zeros((features, components)))

    def __call__(self, x: Float[Array, "batch features"]) -> Float[Array, "batch components"]:
        mean, directions = jax.lax.stop_gradient((self.mean[...], self.directions[...]))
        return matmul(x - mean, directions, "float32")


def fit_whitening(
    x: Float[np.ndarray, "rows features"] | DiskArray, components: int
) -> dict[str, np.ndarray]:
    """The weights of `Whitening`: principal components of the standardised x, largest first.

    A component of variance v is divided by sqrt(v + 1), so weak ones are not raised to noise.
    """
    totals = (x[rows].sum(axis=0, dtype=np.float64) for rows in row_blocks(len(x)))
    mean = np.asarray(sum(totals)) / len(x)
    blocks = (x[rows] - mean for rows in row_blocks(len(x)))
    covariance = sum(block.T @ block for block in blocks) / len(x)
    deviation = np.sqrt(np.diag(covariance))
    if deviation.mean() <= 1e-5 * np.abs(mean).mean():  # one sentence, repeated
        deviation = np.ones_like(deviation)
    deviation = np.maximum(deviation, _LEAST_DEVIATION * deviation.mean())
    variances, vectors = np.linalg.eigh(covariance / np.outer(deviation, deviation))
    variances, vectors = variances[::-1][:components], vectors[:, ::-1][:, :components]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(components)])
    directions = vectors * signs / np.sqrt(variances + 1) / deviation[:, None]
    return {"mean": mean.astype(np.float32), "directions": directions.astype(np.float32)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoder(BackboneSettings):
    """A backbone, pooled to one vector a sentence."""

    kind = "pooled"

    pooling: Literal[
        "own", "mean", "sqrt_mean", "weighted_mean", "max", "cls", "last", "pooler", "attention"
    ] = "own"
    """`own` is what a sentence-transformers folder says, and `mean` for any other backbone."""
    states: tuple[int, ...] = (-1,)
    """The states to pool: 0 is the embeddings, -1 the last layer; none means every layer."""
    normalize: bool = False
    whiten: int = bounded(0, least=0)
    """Keep at most this many whitened principal components; 0 leaves the features as they are."""
    bidirectional: bool = False
    """A left-to-right backbone reads both ways."""
    shared: bool = False
    """The decoder's network is the encoder's too."""
    round_trip: bool = False
    """Read what is left of a text after the decoder's tokenizer has cut it, as LangVAE does."""
    noise: Noise = dataclasses.field(default_factory=Noise)

    def build(
        self, architecture: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> "PooledEncoder":
        pooler = self.pooling == "pooler" and architecture.has_pooler
        used = dataclasses.replace(architecture, pooler=pooler)
        return PooledEncoder(self, self.network(used, precision, rngs), rngs)

    def pipeline(self, architecture: Architecture) -> SentencePipeline:
        """The pooling and its stages. For attention and BERT's pooler, only the stages count."""
        found = SentencePipeline()
        if self.pooling == "own":
            found = architecture.sentence_pipeline or found
        elif self.pooling not in ("pooler", "attention"):
            found = SentencePipeline(poolings=(self.pooling,))
        return dataclasses.replace(found, stages=found.stages + (Stage(),) * self.normalize)


class PooledEncoder(nnx.Module):
    def __init__(self, config: Encoder, backbone: Network, rngs: nnx.Rngs) -> None:
        architecture, layers = backbone.architecture, backbone.architecture.layers
        self.config, self.backbone = config, backbone
        self.states = config.states or tuple(range(1, layers + 1))
        if any(not -layers - 1 <= state <= layers for state in self.states):
            raise InputError(
                f"encoder.states must name states from 0 to {layers}, not {list(self.states)}"
            )
        if config.pooling == "cls" and architecture.causal and not config.bidirectional:
            raise InputError(
                f"encoder.pooling=cls: the first token of a {architecture.family} model sees no "
                "other; use last or mean"
            )
        pipeline = config.pipeline(architecture)
        self.poolings = pipeline.poolings
        if config.pooling == "attention":
            self.attention = nnx.List(
                [AttentionPooling(architecture.width, rngs) for _ in self.states]
            )
        self.stages = SentenceStages(len(self.poolings) * architecture.width, pipeline.stages)
        self.pooled_width = pooled_width = len(self.states) * self.stages.width
        self.width = min(config.whiten or pooled_width, pooled_width)
        self.whitening = Whitening(pooled_width, self.width) if config.whiten else None

    @property
    def is_fixed(self) -> bool:
        """Whether nothing in it learns or is random, so that its output can be cached."""
        return not (self.config.noise or nnx.to_flat_state(nnx.state(self, nnx.Param)))

    def add_noise(self, tokens: Tokens, key: PRNGKeyArray) -> Tokens:
        noise = self.config.noise
        return noise(tokens, self.backbone.architecture.vocabulary, key) if noise else tokens

    def read(self, tokens: Tokens) -> list[Hidden]:
        """The costly part: each token's chosen states."""
        mask = jnp.asarray(tokens.mask)
        states = self.backbone(
            jnp.asarray(tokens.ids),
            mask,
            both_ways=self.config.bidirectional,
            packing=Packing.of(mask, tokens.packed_length),
            segments=None if tokens.segments is None else jnp.asarray(tokens.segments),
        )
        return [states[n] for n in self.states]

    def pooled(self, tokens: Tokens) -> Float[Array, "batch pooled"]:
        mask = jnp.asarray(tokens.mask)
        vectors = (self._pool(index, state, mask) for index, state in enumerate(self.read(tokens)))
        return jnp.concatenate([self.stages(vector) for vector in vectors], axis=1)

    def features(self, pooled: Float[Array, "batch pooled"]) -> Float[Array, "batch features"]:
        if self.whitening is not None:
            return self.whitening(pooled)
        return pooled * self.gain

    @property
    def gain(self) -> float:
        """New layers expect numbers of about size 1, not vectors of length 1."""
        return float(self.stages.width**0.5) if self.stages.normalises else 1.0

    def _pool(self, index: int, state: Hidden, mask: Mask) -> Pooled:
        if self.config.pooling == "attention":
            return self.attention[index](state, mask)
        if self.backbone.architecture.pooler:
            return jnp.tanh(self.backbone.pooler(state[:, 0]))
        return jnp.concatenate([pool(pooling, state, mask) for pooling in self.poolings], axis=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PerToken(BackboneSettings):
    """A backbone that keeps one state a token."""

    kind = "per_token"


class TokenEncoder(nnx.Module):
    def __init__(self, backbone: Network) -> None:
        self.backbone = backbone

    def __call__(self, tokens: Tokens) -> TokenValues:
        mask = jnp.asarray(tokens.mask)
        packing = Packing.of(mask, tokens.packed_length)
        states = self.backbone(jnp.asarray(tokens.ids), mask, packing=packing)[-1]
        return TokenValues(states, mask, tokens.packed_length)
