"""A latent of two groups, `semantic` and then `syntax`, each in a space of any kind."""

import functools
from typing import Any, Literal

import jax
from flax import nnx
from jaxtyping import PRNGKeyArray

from lvae_jax.models.bottlenecks.bottleneck import Densities, LatentSpace
from lvae_jax.models.bottlenecks.pair import Pair, joined
from lvae_jax.models.bottlenecks.residual import CodePredictor, ResidualSpace
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.layers import Dense

Prior = Literal["independent", "syntax_first", "semantic_first"]


class TwoGroups(Pair):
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

    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        return self.semantic, self.syntax

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        (of_meaning, of_form), (meaning, form) = self.each(evidence), self.apart(z)
        second = self.syntax.densities(of_form, form, **self._syntax_prior(meaning))
        return self._together(self.semantic_densities(of_meaning, meaning, form), second)

    def semantic_densities(self, evidence: DiagonalGaussian, meaning: Z, form: Z) -> Densities:
        return self.semantic.densities(evidence, meaning).under(self._semantic_prior(form))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        meaning_key, form_key = jax.random.split(key)
        meaning = self.semantic.draw_from_prior(count, meaning_key)
        form = self.syntax.draw_from_prior(count, form_key, **self._syntax_prior(meaning))
        prior = self._semantic_prior(form)
        return joined(meaning if prior is None else prior.sample(meaning_key), form)

    def _semantic_prior(self, form: Z) -> DiagonalGaussian | None:
        if self.prior != "syntax_first":
            return None
        return DiagonalGaussian.halves(self.to_prior(jax.nn.gelu(self.hidden(form))))

    def _syntax_prior(self, meaning: Z) -> dict[str, Any]:
        return {"predictor": self.predictor(meaning)} if self.prior == "semantic_first" else {}
