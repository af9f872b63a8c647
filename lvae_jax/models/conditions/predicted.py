"""The decoder says each word's tag too, so that the latent must hold it (Carvalho et al. 2023)."""

import dataclasses

import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.tags import UNKNOWN, TagIds
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.models.conditions.condition import Conditioner, ConditionSizes, OnTags
from lvae_jax.nn.backbones.network import Hidden, Network
from lvae_jax.nn.layers import Dense, standardize
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.word_starts import WordStarts, of_words


@dataclasses.dataclass(frozen=True, kw_only=True)
class Predicted(OnTags):
    """Reconstruction gains weight * sum_w -log p(tag_w), read from the state just before word w."""

    kind = "predicted"

    weight: float = bounded(1.0, least=0)

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        assert starts is not None
        head = Dense(sizes.decoder.width, self.id_count, precision=precision, rngs=rngs, scale=0.1)
        return _Predicted(self.weight, starts, head)


class _Predicted(Conditioner):
    def __init__(self, weight: float, starts: WordStarts, head: Dense) -> None:
        self.weight, self.starts, self.head = weight, starts, head

    def read(
        self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None
    ) -> TagIds | None:
        return batch.roles

    def loss(self, hidden: Hidden, target: Tokens, tags: TagIds | None) -> Array | float:
        if tags is None:
            return 0.0
        ids = jnp.asarray(target.ids)
        wanted = of_words(jnp.asarray(tags), self.starts.begun(ids) - 1)
        logits = self.head(standardize(hidden, 1e-5))
        nll = optax.softmax_cross_entropy_with_integer_labels(logits, wanted)
        counted = target.mask & self.starts(ids) & (wanted > UNKNOWN)
        return self.weight * jnp.where(counted, nll, 0).sum(axis=1)
