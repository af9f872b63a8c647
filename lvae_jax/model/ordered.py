"""The network of an ordered latent. It is given the decoder's tokens of each sentence as tags."""

import functools

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from lvae_jax.bottlenecks.ordered import OrderedSpace, due
from lvae_jax.data.tags import PAST_END, TagIds
from lvae_jax.data.tokens import Tokens
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.injections.injection import Cue
from lvae_jax.injections.remainder import Subtracting
from lvae_jax.model.autoencoder import Autoencoder, Batch, Source
from lvae_jax.nn.steering import Said, Steering
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.term import Logs, Outputs


def as_tags(tokens: Tokens) -> TagIds:
    """Each id plus 1, since 0 is `PAST_END`."""
    return (tokens.ids + 1) * tokens.mask


class OrderedAutoencoder(Autoencoder):
    bottleneck: OrderedSpace

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        return super().__call__(batch._replace(tags=as_tags(batch.target)), key)

    def after_step(self, outputs: Outputs) -> tuple[Weights, Logs]:
        moments = jnp.stack([outputs.average(outputs.posterior.mean**power) for power in (1, 2)])
        return {"bottleneck/moments": self.bottleneck.tracked(moments)}, {}

    def evidence(self, source: Source, tags: TagIds | None = None) -> DiagonalGaussian:
        assert tags is not None
        embeddings = self.decoder.backbone.content(jnp.maximum(tags - 1, 0))
        code = self.bottleneck.written(embeddings, jnp.asarray(tags != PAST_END)[:, None])[:, 0]
        return self.bottleneck.evidence(jnp.concatenate([self.features(source), code], axis=1))

    def _injected(self, kind: str, cue: Cue, said: Said) -> Steering:
        if not isinstance(injector := self.injections[kind], Subtracting):
            return super()._injected(kind, cue, said)
        space = self.bottleneck
        embeddings = self.decoder.backbone.content(jnp.roll(said.ids, -1, axis=1))
        left = space.left(cue.z, embeddings, said.at)
        gist = jnp.repeat(cue.z[:, None, : space.config.gist_size], left.shape[1], axis=1)
        told = injector.less_said(jnp.concatenate([gist, due(left)], axis=-1), cue)
        return told.joined(Steering(readouts=(functools.partial(space.likeness, left),)))
