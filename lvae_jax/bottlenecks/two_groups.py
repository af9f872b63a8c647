"""A latent of two groups, `semantic` and then `syntax`, each in a space of any kind."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import PRNGKeyArray

from lvae_jax.bottlenecks.bottleneck import Densities, LatentSpace, Z
from lvae_jax.bottlenecks.residual import CodePredictor, ResidualSpace
from lvae_jax.distributions.density import SideBySide
from lvae_jax.distributions.gaussian import LOG_VARIANCE_LIMIT, DiagonalGaussian
from lvae_jax.nn.layers import Dense

Prior = Literal["independent", "syntax_first", "semantic_first"]


class TwoGroups(LatentSpace):
    def __init__(
        self, semantic: LatentSpace, syntax: LatentSpace, prior: Prior, width: int, rngs: nnx.Rngs
    ) -> None:
        self.semantic, self.syntax, self.prior = semantic, syntax, prior
        self.size = semantic.size + syntax.size
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        if prior == "syntax_first":
            self.hidden = dense(syntax.size, width)
            self.to_prior = dense(width, 2 * semantic.size, scale=0)
        if prior == "semantic_first":
            assert isinstance(syntax, ResidualSpace)
            self.predictor = CodePredictor(syntax.config, semantic.size, width, rngs)

    @property
    def groups(self) -> dict[str, slice]:
        border = self.semantic.size
        return {"semantic": slice(0, border), "syntax": slice(border, self.size)}

    def apart(self, z: Z) -> list[Z]:
        return jnp.split(z, np.array([self.semantic.size]), axis=-1)

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        keys = (None, None) if key is None else jax.random.split(key)
        first, second = self._each(evidence)
        return joined(self.semantic.draw(first, keys[0]), self.syntax.draw(second, keys[1]))

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        both = zip(
            (self.semantic, self.syntax), self._each(evidence), jax.random.split(key), strict=True
        )
        return joined(*(space.draw_in_training(own, key) for space, own, key in both))

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        (of_meaning, of_form), (meaning, form) = self._each(evidence), self.apart(z)
        first = self.semantic.densities(of_meaning, meaning).under(self._semantic_prior(form))
        second = self.syntax.densities(of_form, form, **self._syntax_prior(meaning))
        return Densities(*map(SideBySide, first, second))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        meaning_key, form_key = jax.random.split(key)
        meaning = self.semantic.draw_from_prior(count, meaning_key)
        form = self.syntax.draw_from_prior(count, form_key, **self._syntax_prior(meaning))
        prior = self._semantic_prior(form)
        return joined(meaning if prior is None else prior.sample(meaning_key), form)

    def _each(self, evidence: DiagonalGaussian) -> list[DiagonalGaussian]:
        return list(map(DiagonalGaussian, *map(self.apart, evidence)))

    def _semantic_prior(self, form: Z) -> DiagonalGaussian | None:
        if self.prior != "syntax_first":
            return None
        mean, log_variance = jnp.split(self.to_prior(jax.nn.gelu(self.hidden(form))), 2, axis=-1)
        return DiagonalGaussian(mean, log_variance.clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT))

    def _syntax_prior(self, meaning: Z) -> dict[str, Any]:
        return {"predictor": self.predictor(meaning)} if self.prior == "semantic_first" else {}


def joined(*groups: Z) -> Z:
    return jnp.concatenate(groups, axis=-1)
