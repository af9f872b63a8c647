"""The network whose decoder attends to the encoder's states, or to what stands in for them."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.bottlenecks.codebook import Quantizer
from lvae_jax.bottlenecks.passage import Channel
from lvae_jax.data.tokens import Tokens, TokenValues
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.encoders.per_token import TokenEncoder
from lvae_jax.generation.search import search
from lvae_jax.model.autoencoder import Batch
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.steering import Said, Steering
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.term import CodedOutputs, Logs

BOTTLENECK = "bottleneck/"

_FARTHEST = 6  # places; a code beyond them is no harder to see


class SequenceNetwork(nnx.Module):
    def __init__(
        self,
        encoder: TokenEncoder,
        bottleneck: Channel,
        bridge: Dense | None,
        decoder: CausalDecoder,
        lockstep: float,
    ) -> None:
        """`bridge` joins backbones of unlike widths."""
        self.encoder, self.bottleneck = encoder, bottleneck
        self.bridge, self.decoder, self.lockstep = bridge, decoder, lockstep

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> CodedOutputs:
        assert isinstance(batch.source, Tokens)
        noise_key, word_key = jax.random.split(key)
        context, gaps, codes = self.bottleneck(self.encoder(batch.source), noise_key)
        nll = self.decoder.nll(batch.target, self._steer(context), word_key)
        tokens = jnp.sum(batch.target.mask, axis=1, dtype=jnp.float32)
        return CodedOutputs(nll, tokens, jnp.asarray(batch.weights), gaps, codes)

    def after_step(self, outputs: CodedOutputs) -> tuple[Weights, Logs]:
        if not isinstance(self.bottleneck, Quantizer):
            return {}, {}
        real = outputs.codes.mask & (outputs.weights[:, None] > 0)
        weights, logs = self.bottleneck.after_step(outputs.codes._replace(mask=real))
        return {BOTTLENECK + name: x for name, x in weights.items()}, logs

    def states(self, tokens: Tokens) -> TokenValues:
        return self.encoder(tokens)

    def latent(self, tokens: Tokens) -> TokenValues:
        return self.bottleneck.latent(self.encoder(tokens))

    def nll(self, target: Tokens, latent: TokenValues) -> Float[Array, " batch"]:
        return self.decoder.nll(target, self._steer(self.bottleneck.context(latent)))

    def generate(
        self, latent: TokenValues, *rest: Any, **options: Any
    ) -> Int[Array, "batch length"]:
        """The other arguments are those of `search`."""
        return search(self.decoder, self._steer, self.bottleneck.context(latent), *rest, **options)

    def _steer(self, context: TokenValues) -> Steer:
        states = context.values if self.bridge is None else self.bridge(context.values)
        steering = Steering(context=states, context_mask=context.mask, context_room=context.room)

        def in_step(said: Said) -> Steering:
            apart = jnp.minimum(abs(said.at[:, None] - jnp.arange(states.shape[1])), _FARTHEST)
            return steering._replace(context_bias=-self.lockstep * apart[None])

        return in_step if self.lockstep else lambda _: steering
