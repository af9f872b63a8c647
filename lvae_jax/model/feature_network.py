"""A decoder with codebooks inside its layers: its network, and all that is needed to build it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.backbones.architecture import Side
from lvae_jax.bottlenecks.layer_codebooks import LayerCodebooks, SummedCodes, site_name
from lvae_jax.data.tokens import TokenRows, Tokens
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.generation.search import FREE, search
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.model.config import FeatureConfig
from lvae_jax.nn.quantizing import Gaps, States, code_counts, straight_through, usage
from lvae_jax.nn.steering import Said, Steering, Sublayer
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.term import CodedOutputs, Logs

Codes = Int[Array, "batch seq sites active"]
Switches = Int[Array, "batch sites active"]
"""The code that takes each of a codebook's places, or `FREE`."""


class FeatureNetwork(nnx.Module):
    def __init__(self, config: LayerCodebooks, decoder: CausalDecoder) -> None:
        architecture = decoder.backbone.architecture
        self.config, self.decoder = config, decoder
        self.sites = tuple(config.sites(architecture.layers))
        self.codebooks = nnx.Dict({x: SummedCodes(config, architecture.width) for x in self.sites})

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> CodedOutputs:
        return self._passed(batch.target, jnp.asarray(batch.weights), key)

    def after_step(self, outputs: CodedOutputs) -> tuple[Weights, Logs]:
        real = (outputs.codes != FREE) & (outputs.weights[:, None, None, None] > 0)
        by_site = jax.vmap(lambda codes, own: code_counts(codes, own, self.config.size), 2)
        return {}, usage(by_site(outputs.codes, real))

    def read(self, tokens: Tokens) -> tuple[Float[Array, " batch"], Codes]:
        """Each row's nll, and the codes of each token but the last, which is its end."""
        outputs = self._passed(tokens, jnp.ones(len(tokens.ids)), None)
        return outputs.nll, outputs.codes[:, 1:]

    def activations(self, tokens: Tokens) -> Float[Array, "batch seq sites embed"]:
        """Of the decoder without codebooks, at the same tokens as `read`."""
        found = []

        def note(layer: int, sublayer: Sublayer, x: States) -> States:
            found.extend([x] * (site_name(layer, sublayer) in self.sites))
            return x

        self.decoder.hidden(tokens, lambda _: Steering(recode=note))
        return jnp.stack(found, axis=2)[:, 1:]

    def generate(
        self, switches: Switches, *rest: Any, **options: Any
    ) -> Int[Array, "batch length"]:
        """The other arguments are those of `search`."""
        return search(self.decoder, lambda x: self._steer([], x), switches, *rest, **options)

    def _passed(self, target: Tokens, weights: Array, key: PRNGKeyArray | None) -> CodedOutputs:
        notes: list[tuple[Array, ...]] = []
        nll = self.decoder.nll(target, self._steer(notes), key)
        coded = jnp.asarray(target.mask).at[:, 0].set(False)
        each = [Gaps.between(x, summed, coded) for x, summed, _ in notes]
        gaps = jax.tree.map(lambda *x: jnp.mean(jnp.stack(x), axis=0), *each)
        codes = jnp.where(coded[..., None, None], jnp.stack([x[2] for x in notes], axis=2), FREE)
        return CodedOutputs(nll, jnp.sum(target.mask, 1, jnp.float32), weights, gaps, codes)

    def _steer(self, notes: list[tuple[Array, ...]], switches: Switches | None = None) -> Steer:
        def steering(said: Said) -> Steering:
            def recode(layer: int, sublayer: Sublayer, x: States) -> States:
                if (site := site_name(layer, sublayer)) not in self.sites:
                    return x
                codes = self.codebooks[site].chosen(x)
                if switches is not None:
                    wanted = switches[:, None, self.sites.index(site)]
                    codes = jnp.where(wanted == FREE, codes, wanted)
                summed = self.codebooks[site].summed(codes)
                notes.append((x, summed, codes))
                # The start token's states are huge, and the same in every sentence.
                return jnp.where(said.at[:, None] == 0, x, straight_through(summed, x))

            return Steering(recode=recode)

        return steering


@dataclasses.dataclass(frozen=True)
class FeatureBlueprint(BaseBlueprint[FeatureNetwork]):
    config: FeatureConfig

    def max_length(self, side: Side) -> int:
        room = self.backbones[side].architecture.positions - self.tokenizers[side].markers
        return min(self.config.max_length, room - self.config.decoder.first_position)

    def tokenize(self, texts: Sequence[str], side: Side = "decoder") -> TokenRows:
        return self.tokenizers[side].encode(texts, self.max_length(side))

    def _build(self, rngs: nnx.Rngs) -> FeatureNetwork:
        start, architecture = (
            self.tokenizers["decoder"].start,
            self.backbones["decoder"].architecture,
        )
        assert start is not None
        decoder = self.config.decoder.build(architecture, start, self.precision, rngs)
        return FeatureNetwork(self.config.codebooks, decoder)
