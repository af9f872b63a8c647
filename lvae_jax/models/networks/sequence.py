"""The network whose decoder attends to the encoder's states, or to what stands in for them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.data.tokens import Tokens, TokenValues
from lvae_jax.models.batch import Batch
from lvae_jax.models.bottlenecks.per_token import Codebook, Quantizer
from lvae_jax.models.config import SequenceConfig
from lvae_jax.models.decoder import CausalDecoder, Steer
from lvae_jax.models.encoders import TokenEncoder
from lvae_jax.models.losses.term import Logs, Outputs
from lvae_jax.models.networks.base import ModelNetwork, check_trainable
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.steering import Prefix, Steering
from lvae_jax.nn.weights import Weights

if TYPE_CHECKING:
    from lvae_jax.models.spec import ModelSpec

BOTTLENECK = "bottleneck/"

_FARTHEST = 6  # places; a code beyond them is no harder to see


class SequenceNetwork(ModelNetwork):
    def __init__(self, spec: "ModelSpec[SequenceConfig]", rngs: nnx.Rngs) -> None:
        config, precision = spec.config, spec.precision
        reads, writes = (spec.backbones[side].architecture for side in config.sides)
        self.encoder = TokenEncoder(config.encoder.network(reads, precision, rngs))
        self.decoder, self.most_states = spec.build_decoder(rngs), spec.most_states
        self.bridge: Dense | None = nnx.data(None)
        if reads.width != writes.width:
            self.bridge = Dense(reads.width, writes.width, precision=precision, rngs=rngs)
        self.bottleneck = config.bottleneck.build(reads.width, precision, rngs)
        is_copy = (
            config.task.source == "text" and config.encoder.backbone == config.decoder.backbone
        )
        lockstep = config.bottleneck.lockstep if isinstance(config.bottleneck, Codebook) else 0
        self.lockstep = lockstep * is_copy

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        check_trainable(batch)
        noise_key, word_key = jax.random.split(key)
        context, gaps, codes = self.bottleneck(self.encoder(batch.source), noise_key)
        nll = self.decoder.nll(batch.target, self._steer(context), word_key)
        tokens = jnp.sum(batch.target.mask, axis=1, dtype=jnp.float32)
        return Outputs(
            nll=nll, tokens=tokens, weights=jnp.asarray(batch.weights), gaps=gaps, codes=codes
        )

    def after_step(self, outputs: Outputs) -> tuple[Weights, Logs]:
        if not isinstance(self.bottleneck, Quantizer):
            return {}, {}
        real = outputs.codes.mask & (outputs.weights[:, None] > 0)
        weights, logs = self.bottleneck.after_step(outputs.codes._replace(mask=real))
        return {BOTTLENECK + name: x for name, x in weights.items()}, logs

    def states(self, tokens: Tokens) -> TokenValues:
        return self.encoder(tokens)

    def latent(self, tokens: Tokens) -> TokenValues:
        return self.bottleneck.latent(self.encoder(tokens))

    def encode(self, batch: Batch) -> Any:
        return self.bottleneck.to_vector(self.latent(batch.source), self.most_states)

    def steered_decoder(
        self, z: TokenValues | Float[Array, "batch latent"], batch: Batch
    ) -> tuple[CausalDecoder, Callable[[TokenValues], Steer], TokenValues]:
        if isinstance(z, TokenValues):
            return self.decoder, self._steer, self.bottleneck.context(z)
        return self.decoder, self._steer, self.bottleneck.context_of_vector(z)

    def _steer(self, context: TokenValues) -> Steer:
        states = context.values if self.bridge is None else self.bridge(context.values)
        steering = Steering(
            context=states, context_mask=context.mask, context_room=context.packed_length
        )

        def in_step(prefix: Prefix) -> Steering:
            apart = jnp.minimum(abs(prefix.at[:, None] - jnp.arange(states.shape[1])), _FARTHEST)
            return steering._replace(context_bias=-self.lockstep * apart[None])

        return in_step if self.lockstep else lambda _: steering
