"""All that is needed to build an autoencoder but its weights."""

import dataclasses
from collections.abc import Sequence

from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.errors import InputError
from lvae_jax.data.tokens import TokenRows
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.model.autoencoder import Autoencoder
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.model.config import Config
from lvae_jax.objectives.term import Supervised

SIDES: tuple[Side, Side] = ("encoder", "decoder")


@dataclasses.dataclass(frozen=True)
class Blueprint(BaseBlueprint[Autoencoder]):
    config: Config

    def max_length(self, side: Side) -> int:
        first = self.config.decoder.first_position if side == "decoder" else 0
        room = self.backbones[side].architecture.positions - self.tokenizers[side].markers - first
        if side == "encoder" and self.config.encoder.round_trip:
            return room
        return min(self.config.max_length, room)

    def tokenize(self, texts: Sequence[str], side: Side) -> TokenRows:
        if side == "decoder" or not self.config.encoder.round_trip:
            return self.tokenizers[side].encode(texts, self.max_length(side))
        left, cut = self.tokenizers["decoder"].round_trip(texts, self.max_length("decoder"))
        rows = self.tokenizers[side].encode(left, self.max_length(side))
        return dataclasses.replace(rows, cut=rows.cut | cut)

    def _build(self, rngs: nnx.Rngs) -> Autoencoder:
        config, start = self.config, self.tokenizers["decoder"].start
        assert start is not None
        # The order of building decides which random numbers each part starts from.
        encoder = None
        if not config.encoder.shared:
            architecture = self.backbones["encoder"].architecture
            encoder = config.encoder.build(architecture, self.precision, rngs)
        decoder = config.decoder.build(
            self.backbones["decoder"].architecture, start, self.precision, rngs
        )
        encoder = encoder or PooledEncoder(config.encoder, decoder.backbone, rngs)
        states, steered = len(encoder.states), decoder.backbone.architecture
        latent = config.bottleneck.latent_size(states)
        for term in config.terms:
            if isinstance(term, Supervised) and term.width > latent:
                raise InputError(
                    f"terms.{term.kind} needs {term.width} dimensions, but the latent has {latent}"
                )
        injections = {
            part.kind: part.build(latent, steered, self.precision, rngs)
            for part in config.injections
        }
        bottleneck = config.bottleneck.build(encoder.width, states, rngs)
        return Autoencoder(encoder, bottleneck, injections, decoder)
