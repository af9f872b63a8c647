"""The scores of a model on some sentences."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.metrics.latent import active_units, mutual_information
from lvae_jax.metrics.text import reconstruction_scores
from lvae_jax.models.bottlenecks.bottleneck import LatentSpace
from lvae_jax.models.generation.strategy import Decoding
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner
from lvae_jax.runtime.text_rows import NO_TEXT, TextRows, tokenized_rows

MOST_FOR_INFORMATION = 4096  # its cost grows with the square


class Drawn(NamedTuple):
    z: Float[Array, "rows latent"]
    kl: Float[Array, "rows latent"]
    log_ratio: Float[Array, " rows"]
    """log p(z) - log q(z|x)."""


@functools.partial(jax.jit, static_argnums=0)
def draw(
    graph: nnx.GraphDef[LatentSpace],
    weights: Any,
    evidence: DiagonalGaussian,
    key: Array | None,
    prior: DiagonalGaussian | None = None,
) -> Drawn:
    space = nnx.merge(graph, weights)
    z = space.draw(evidence, key)
    found = space.densities(evidence, z).under(prior)
    return Drawn(z, found.kl, found.prior.log_prob(z) - found.posterior.log_prob(z))


@functools.partial(jax.jit, static_argnums=0)
def _information(
    graph: nnx.GraphDef[LatentSpace],
    weights: Any,
    evidence: DiagonalGaussian,
    key: Array,
) -> Float[Array, ""]:
    space = nnx.merge(graph, weights)
    return mutual_information(
        space.draw(evidence, key), lambda z: space.densities(evidence, z).posterior.log_prob(z)
    )


class Scored:
    """Sentences, encoded once for all the scores. Figures are nats a sentence unless named so."""

    def __init__(
        self,
        runner: AutoencoderRunner,
        texts: Sequence[str],
        seed: int = 0,
        known: TextRows = NO_TEXT,
    ) -> None:
        self._runner, self._texts, self._seed = runner, texts, seed
        self._text = text = tokenized_rows(runner.spec, texts, known, targets=True)
        self._evidence, self._prior = runner.evidence(text), runner.prior(text)
        self._space = nnx.split(runner.bottleneck)
        self._kl = float(self._draw(jax.random.key(seed)).kl.sum(axis=1).mean())
        assert text.target is not None
        self._mean_tokens = float(text.target.lengths.mean())

    @functools.cached_property
    def means(self) -> Float[np.ndarray, "rows latent"]:
        return np.asarray(self._draw(None).z)

    def summary(self) -> dict[str, float]:
        """Everything here is taken at the posterior mean, but for the mutual information."""
        means = self.means
        decoded = self._runner.decode(means, Decoding(), text=self._text)
        nll = float(self._runner.nll(self._text, means).mean())
        order = np.random.RandomState(self._seed).permutation(len(means))
        others = np.empty_like(means)
        others[order] = means[np.roll(order, 1)]  # one cycle, so that none keeps its own
        some = DiagonalGaussian(*(x[order[:MOST_FOR_INFORMATION]] for x in self._evidence))
        return {
            **reconstruction_scores(decoded, self._texts),
            "nll": nll,
            "nll_per_token": nll / self._mean_tokens,
            "shuffled_nll": float(self._runner.nll(self._text, others).mean()),
            "kl": self._kl,
            "active_units": int(active_units(jnp.asarray(means))),
            "mutual_information": float(
                _information(*self._space, some, jax.random.key(self._seed))
            ),
            "mutual_information_ceiling": math.log(len(some.mean)),
        }

    def likelihood(self, samples: int) -> dict[str, float]:
        """Two lower bounds on log p(x), from `samples` draws of each posterior.

        Perplexities are per decoder token, the end token included.
        """
        keys = jax.random.split(jax.random.key(self._seed), samples)
        nll, log_ratio = np.array([self._weigh(key) for key in keys], np.float64).swapaxes(0, 1)
        elbo = -float(nll.mean()) - self._kl
        weighted = float(np.logaddexp.reduce(log_ratio - nll, axis=0).mean()) - math.log(samples)
        return {
            "importance_samples": samples,
            "elbo": elbo,
            "elbo_perplexity": self._perplexity(elbo),
            "iw_log_likelihood": weighted,
            "iw_perplexity": self._perplexity(weighted),
        }

    def _draw(self, key: jax.Array | None) -> Drawn:
        return draw(*self._space, self._evidence, key, self._prior)

    def _weigh(self, key: jax.Array) -> Float[np.ndarray, "2 rows"]:
        """-log p(x|z) and log p(z) - log q(z|x) of one draw for each sentence."""
        z, _, log_ratio = self._draw(key)
        nll = self._runner.nll(self._text, np.asarray(z))
        return np.array([nll, log_ratio])

    def _perplexity(self, log_likelihood: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(-log_likelihood / self._mean_tokens))
