"""A Gaussian latent in two parts: the encoder's gist, then a code of the tokens in their order."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.backbones.network import Hidden
from lvae_jax.base.settings import bounded
from lvae_jax.bottlenecks.bottleneck import Z
from lvae_jax.bottlenecks.gaussian import Gaussian, GaussianSpace
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.holograms import gain, turned
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.precision import contract, matmul
from lvae_jax.nn.weights import Tracked

_USUAL_TOKENS = 12  # a sentence of this many has a code of variance 1
_REMEMBERED = 50  # batches, about, in the moments of the latents
_TRUST_RATE = 0.25  # one number that reads a whole state would learn too fast


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ordered(Gaussian):
    kind = "ordered"

    gist: float = bounded(0.25, least=0, most=1)
    """The share of the latent that comes from the encoder. The code has at least one number."""
    decay: float = bounded(0.9, least=0.5, most=1)
    blur: float = bounded(0.15, least=0, most=1)
    """The share of training sentences whose latent is turned some of the way to pure noise."""
    spread: float = bounded(0.6, above=0, most=10)
    """Of samples, beside that of the training latents. A `prior` of another kind has its own."""

    @property
    def gist_size(self) -> int:
        return min(round(self.gist * self.size), self.size - 1)

    def without_code(self) -> Gaussian:
        return Gaussian(**{x.name: getattr(self, x.name) for x in dataclasses.fields(Gaussian)})

    def shifted(self, z: Z, places: Float[Array, " batch"]) -> Z:
        """The same tokens, that many places later."""
        gist, code = jnp.split(z, [self.gist_size], axis=1)
        return jnp.concatenate([gist, turned(code, places) * gain(self.decay, places)], axis=1)


class OrderedSpace(GaussianSpace):
    """Its features are the encoder's, followed by the code."""

    config: Ordered

    def __init__(self, config: Ordered, features: int, embed: int, rngs: nnx.Rngs) -> None:
        code = config.size - config.gist_size
        super().__init__(config, features + code, rngs, ready=code)
        self.token = Dense(embed, code, precision="float32", rngs=rngs, bias=False)
        self.trust = Dense(embed + 1, 1, precision="float32", rngs=rngs, scale=0)
        self.moments = Tracked(jnp.stack([jnp.zeros(self.size), jnp.ones(self.size)]))

    def written(
        self, embeddings: Hidden, counted: Float[Array, "#batch rows seq"]
    ) -> Float[Array, "batch rows code"]:
        """For each row of `counted`, the code of the tokens that it marks."""
        places = jnp.arange(embeddings.shape[1])
        each = turned(unit_rms(self.token(embeddings), 1e-8), places) * self._gain(places)
        counted = jnp.broadcast_to(counted, (len(each), *counted.shape[1:])).astype(jnp.float32)
        return contract("brt,btd->brd", counted, each, "float32")

    def left(self, z: Z, embeddings: Hidden, at: Int[Array, " seq"]) -> Array:
        """For the tokens numbered `at`, the code less those before, turned so that they lead it."""
        said = self.written(embeddings, jnp.arange(embeddings.shape[1]) < at[None, :, None])
        return turned(z[:, None, self.config.gist_size :] - said, -at) / self._gain(at)

    def likeness(self, left: Float[Array, "batch seq code"], state: Hidden) -> Hidden:
        """A state whose logits are high for tokens like the one that leads `left`.

        A latent that is no sentence's leaves more and more behind, and is then trusted less.
        """
        size = jnp.log1p(jnp.square(left).mean(axis=-1, keepdims=True))
        evidence = jnp.concatenate([_TRUST_RATE * state, 8 * size], axis=-1)
        like = matmul(due(left), self.token.kernel[...].T, "float32")
        return 2 * jax.nn.sigmoid(self.trust(evidence)) * like

    def relaxed(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        """Blurred rows teach the decoder to say a sentence where the code spells none."""
        share_key, noise_key = jax.random.split(jax.random.fold_in(key, 1))
        chance, share = jax.random.uniform(share_key, (2, len(z), 1))
        angle, noise = share * math.pi / 2, jax.random.normal(noise_key, z.shape)
        blurred = jnp.cos(angle) * jax.lax.stop_gradient(z) + jnp.sin(angle) * noise
        return jnp.where(chance < self.config.blur, blurred, z)

    def tracked(self, batch_moments: Float[Array, "2 latent"]) -> Float[Array, "2 latent"]:
        """The running means of z and of its square, after one more batch."""
        return self.moments[...] + (batch_moments - self.moments[...]) / _REMEMBERED

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        """Most of N(0, I) spells nothing. Near the latents' mean, the decoder says sentences."""
        if self.prior is not None:
            return super().draw_from_prior(count, key)
        mean, square = self.moments[...]
        deviation = self.config.spread * jnp.sqrt(jnp.maximum(square - mean**2, 0))
        return mean + deviation * jax.random.normal(key, (count, self.size))

    def _gain(self, places: Int[Array, " seq"]) -> Float[Array, "seq 1"]:
        decay = self.config.decay
        return gain(decay, places) / math.hypot(*(decay**n for n in range(_USUAL_TOKENS)))


def due(left: Float[Array, "batch seq code"]) -> Float[Array, "batch seq code"]:
    """Of a size that does not grow without bound."""
    return 2 * unit_rms(left, 1.0)
