"""Damage to the encoder's input in training, for a denoising autoencoder (Shen et al. 2020)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from lvae_jax.base.settings import Settings, bounded
from lvae_jax.data.tokens import Tokens


@dataclasses.dataclass(frozen=True, kw_only=True)
class Noise(Settings):
    """The first and the last token, which are markers in most vocabularies, are spared."""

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
