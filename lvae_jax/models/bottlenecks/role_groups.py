"""A latent with one group a role, so that a role can be replaced and the others left alone.

A phrase's vector is sum_i decay^i R^i e_i: a holographic code (Plate 1995) in which e_i is a
learned image of its i-th token and R a fixed rotation. It depends on no other phrase. Two more
numbers give the phrase's length in tokens and its place in the sentence.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from lvae_jax.base.settings import bounded
from lvae_jax.data.annotations import TagLayer, WordTags
from lvae_jax.data.example import normalize_tag
from lvae_jax.models.batch import Batch
from lvae_jax.models.bottlenecks.base import Bottleneck, BottleneckContext, Embed
from lvae_jax.models.bottlenecks.gaussian import StandardGaussianSpace
from lvae_jax.models.bottlenecks.ordered import decay_gain, rotate
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.distributions import DiagonalGaussian, Z
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.precision import contract, matmul
from lvae_jax.nn.steering import Prefix, Steering
from lvae_jax.nn.word_alignment import WordStarts, take_by_word

LAYOUT_UNIT = 0.25
"""What one token of length, or one place, adds to its number."""

_LAYOUT_DEVIATION = LAYOUT_UNIT / 12  # so that rounding undoes the noise
_MOST_COUNTED = 4  # of the tokens that a phrase has left


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoleGroups(Bottleneck):
    """Each group is `size` numbers, a length and a place. Those of `roles` come first."""

    kind = "role_groups"
    layer: ClassVar[TagLayer] = "roles"

    size: int = bounded(128, least=2, most=4096)
    roles: tuple[str, ...] = ("ARG0", "V", "ARG1", "ARG2")
    """The first phrase of each has a group of its own."""
    spare: int = bounded(5, least=1, most=64)
    """Groups that the other phrases take in turn. One that finds none joins the phrase before."""
    decay: float = bounded(0.85, least=0.5, most=1)
    deviation: float = bounded(0.1, above=0)
    """The posterior's standard deviation, where a phrase's first token has 1."""

    @property
    def groups(self) -> int:
        return len(self.roles) + self.spare

    def latent_size(self, states: int) -> int:
        return self.groups * (self.size + 2)

    @property
    def remainder_size(self) -> int:
        return self.size + _MOST_COUNTED + 1

    def ids(self, tags: WordTags, words: int) -> list[int]:
        """Each word's group, counted from 1."""
        own = {normalize_tag(role): number for number, role in enumerate(self.roles, start=1)}
        spare, ids = iter(range(len(self.roles) + 1, self.groups + 1)), list[int]()
        for role, run in itertools.groupby(
            map(normalize_tag, ["O"] * words if tags is None else tags)
        ):
            ids += [own.pop(role, 0) or next(spare, 0) or ids[-1]] * len(list(run))
        return ids

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> "RoleSpace":
        return RoleSpace(self, features, rngs)

    def build_in(self, context: BottleneckContext, rngs: nnx.Rngs) -> "RoleSpace":
        return RoleSpace(self, context.decoder.width, rngs, context.word_starts)

    def decoder_width(self, context: BottleneckContext) -> int:
        return self.remainder_size


class RoleSpace(StandardGaussianSpace):
    reads_encoder: ClassVar[bool] = False

    def __init__(
        self, config: RoleGroups, embed: int, rngs: nnx.Rngs, starts: WordStarts | None = None
    ) -> None:
        self.config, self.size, self.starts = config, config.latent_size(1), starts
        self.token = Dense(embed, config.size, precision="float32", rngs=rngs, bias=False)

    def read(self, features: Callable[[], Array], batch: Batch, embed: Embed) -> Z:
        """Codes the decoder's embeddings of the tokens. Without roles, all are in one group."""
        assert self.starts is not None
        ids, mask = jnp.asarray(batch.source.ids), jnp.asarray(batch.source.mask)
        words = jnp.ones_like(ids) if batch.roles is None else jnp.asarray(batch.roles)
        groups = take_by_word(words, jnp.maximum(self.starts.count_words(ids) - 1, 0))
        before_end = jnp.arange(ids.shape[1]) < mask.sum(axis=1, keepdims=True) - 1
        return self.token_code(embed(ids), groups * before_end)

    def remaining(
        self, z: Z, prefix: Prefix, embed: Embed
    ) -> tuple[Float[Array, "batch seq rest"], Steering]:
        remainder = self.remaining_phrase(z, embed(jnp.roll(prefix.ids, -1, axis=1)), prefix.at)
        return remainder, Steering(readouts=(lambda _: self.copy_readout(remainder),))

    def token_code(self, embeddings: Hidden, groups: Int[Array, "batch seq"]) -> Z:
        """The latent, given each token's group, or 0 for none. A group's tokens lie together."""
        member = jax.nn.one_hot(groups - 1, self.config.groups)
        depth = (member * (member.cumsum(axis=1) - 1)).sum(axis=2)
        vectors = contract("btg,btd->bgd", member, self._bind(embeddings, depth), "float32")
        lengths, firsts = member.sum(axis=1), member.argmax(axis=1)
        before = (firsts[:, None, :] < firsts[:, :, None]) & (lengths[:, None, :] > 0)
        layout = jnp.stack([lengths, before.sum(axis=2)], axis=-1) * LAYOUT_UNIT
        return jnp.concatenate([vectors, layout], axis=-1).reshape(len(groups), -1)

    def evidence(self, features: Z) -> DiagonalGaussian:
        config = self.config
        deviations = [config.deviation] * config.size + [_LAYOUT_DEVIATION] * 2
        log_variance = jnp.tile(2 * jnp.log(jnp.array(deviations)), config.groups)
        return DiagonalGaussian(features, jnp.broadcast_to(log_variance, features.shape))

    def remaining_phrase(
        self, z: Z, embeddings: Hidden, at: Int[Array, " seq"]
    ) -> Float[Array, "batch seq rest"]:
        """At each position in `at`, what is left of its phrase, rotated to start there.

        `embeddings` are those of the sentence's tokens; only those before a position are read.
        """
        groups = z.reshape(len(z), self.config.groups, -1)
        lengths = jnp.round(jax.lax.stop_gradient(groups[..., -2]) / LAYOUT_UNIT).clip(0, 2**16)
        order = jnp.argsort(jnp.argsort(groups[..., -1], axis=1), axis=1)
        starts = (lengths[:, None, :] * (order[:, None, :] < order[:, :, None])).sum(axis=2)
        numbers = jnp.arange(embeddings.shape[1])
        into = numbers[None, :, None] - starts[:, None, :]
        member = ((into >= 0) & (into < lengths[:, None, :])).astype(jnp.float32)
        depth, left = (
            (member * into).sum(axis=2),
            (member * (lengths[:, None, :] - into)).sum(axis=2),
        )
        together = contract("bsg,btg->bst", member[:, at], member, "float32")
        earlier = together * (numbers < at[:, None])
        whole = contract("bsg,bgd->bsd", member[:, at], groups[..., :-2], "float32")
        rest = whole - contract("bst,btd->bsd", earlier, self._bind(embeddings, depth), "float32")
        rest = rotate(rest, -depth[:, at]) / decay_gain(self.config.decay, depth[:, at])
        counted = jax.nn.one_hot(left[:, at].clip(0, _MOST_COUNTED).astype(int), _MOST_COUNTED + 1)
        return jnp.concatenate([2 * unit_rms(rest, 1.0), 2 * counted], axis=-1)

    def copy_readout(self, remainder: Float[Array, "batch seq rest"]) -> Hidden:
        """A hidden state whose logits are high for tokens like the phrase's next one."""
        return matmul(remainder[..., : self.config.size], self.token.kernel[...].T, "float32")

    def _bind(self, embeddings: Hidden, depth: Float[Array, "batch seq"]) -> Array:
        return rotate(unit_rms(self.token(embeddings), 1e-8), depth) * decay_gain(
            self.config.decay, depth
        )
