"""The network of a latent with a `semantic` and a `syntax` group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Int, PRNGKeyArray

from lvae_jax.bottlenecks.pair import joined
from lvae_jax.bottlenecks.two_groups import TwoGroups
from lvae_jax.conditions.condition import Conditioner
from lvae_jax.data.trees import Trees
from lvae_jax.decoders.causal import CausalDecoder
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.injections.injection import Injector
from lvae_jax.model.autoencoder import Autoencoder, Batch, Source
from lvae_jax.nn.weights import held
from lvae_jax.reviewers.review import Seen
from lvae_jax.syntax.group import Features, Given, Losses, SyntaxEncoder
from lvae_jax.syntax.terms import Judge, Latent, Paraphrases, Passed, SplitOutputs


class Partners(NamedTuple):
    """What a training batch has beside its own sentences."""

    meaning: Source | None
    """What the `semantic` group is made from, if not always the sentence itself."""
    form: Source | None
    trees: Trees | None
    """Of the sentences that give their form."""
    paraphrase: Source | None
    classes: Int[Array | np.ndarray, " batch"]
    """Equal for rows that mean the same."""


class SplitAutoencoder(Autoencoder):
    bottleneck: TwoGroups

    def __init__(
        self,
        encoder: PooledEncoder,
        syntax: SyntaxEncoder,
        space: TwoGroups,
        injections: Mapping[str, tuple[Injector, slice]],
        decoder: CausalDecoder,
        judges: dict[str, Judge],
    ) -> None:
        super().__init__(encoder, space, injections, decoder, Conditioner())
        self.syntax, self.judges = syntax, nnx.Dict(judges)

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> SplitOutputs:  # type: ignore[override]
        noise_key, dropout_key, word_key, tree_key, other_key = jax.random.split(key, 5)
        source_key, review_key = jax.random.split(jax.random.fold_in(other_key, 1))
        partners, space = batch.partners, self.bottleneck
        own = self.features(self._noised(batch.source, source_key))
        meaning, form = (
            own if x is None else self.features(self._noised(x, source_key)) for x in partners[:2]
        )
        evidence = self._evidence(meaning, form, partners.trees)
        semantic, syntax = space.apart(z := space.draw_in_training(evidence, noise_key))

        def nll_with(semantic: Latent) -> Losses:
            steer = self.steer(joined(semantic, syntax), dropout_key)
            return self.decoder.nll(batch.target, steer, word_key)

        paraphrases, decoder = (
            self._paraphrases(own, partners, other_key),
            held(self.decoder.backbone),
        )
        passed = Passed(
            semantic, syntax, batch.target, partners.trees, paraphrases, decoder, nll_with
        )
        nll, of_meaning = nll_with(semantic), space.each(evidence)[0]
        seen = Seen(
            *(space.semantic, of_meaning, semantic, semantic, nll, batch.target, None, review_key),
            decoder=self.decoder,
            densities=lambda z: space.semantic_densities(of_meaning, z, syntax),
            steer=lambda z: self.steer(joined(z, syntax)),
            say=lambda z, end: self._greedy(batch, joined(z, syntax), end),
        )
        densities = space.densities(evidence, z)
        kl, syntax_kl = space.apart(densities.kl)
        return SplitOutputs(
            posterior=densities.moments,
            z=z,
            kl=kl,
            nll=nll,
            tokens=jnp.sum(batch.target.mask, axis=1, dtype=jnp.float32),
            weights=jnp.asarray(batch.weights),
            syntax_kl=syntax_kl,
            tree_loss=self.syntax.loss(syntax, partners.trees, tree_key),
            by_term={kind: judge(passed) for kind, judge in self.judges.items()}
            | self._reviewed(seen),
        )

    def evidence(self, source: Source, tags: Any = None) -> DiagonalGaussian:
        """`tags` are the sentences' trees, if it reads any."""
        return self._evidence(features := self.features(source), features, tags)

    def _evidence(self, meaning: Features, form: Features, trees: Trees | None) -> DiagonalGaussian:
        of_form = self.syntax(Given(form, trees, self.encoder.backbone))
        both = self.bottleneck.semantic.evidence(meaning), self.bottleneck.syntax.evidence(of_form)
        return DiagonalGaussian(*map(joined, *both))

    def _paraphrases(self, own: Features, partners: Partners, key: Array) -> Paraphrases | None:
        if partners.paraphrase is None:
            return None
        space = self.bottleneck.semantic
        pair = space.evidence(own), space.evidence(self.features(partners.paraphrase))
        means = jnp.stack([space.draw(x, None) for x in pair], axis=1)
        return Paraphrases(
            means, space.draw_in_training(pair[1], key), jnp.asarray(partners.classes)
        )
