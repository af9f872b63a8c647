"""A language model with codebooks inside its layers (Tamkin et al. 2023)."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.models.bottlenecks.per_token import SummedCodes, site_name
from lvae_jax.models.config import FeatureConfig
from lvae_jax.models.decoder import CausalDecoder, Steer
from lvae_jax.models.generation import FREE
from lvae_jax.models.losses.term import Logs, Outputs
from lvae_jax.models.networks.base import ModelNetwork
from lvae_jax.nn.quantizing import (
    QuantizationErrors,
    States,
    code_counts,
    codebook_usage,
    straight_through,
)
from lvae_jax.nn.steering import Prefix, Steering, Sublayer
from lvae_jax.nn.weights import Weights

if TYPE_CHECKING:
    from lvae_jax.models.spec import ModelSpec

Codes = Int[Array, "batch seq sites active"]
Switches = Int[Array, "batch sites active"]
"""The code that takes each of a codebook's places, or `FREE`."""


class FeatureNetwork(ModelNetwork):
    def __init__(self, spec: "ModelSpec[FeatureConfig]", rngs: nnx.Rngs) -> None:
        config, decoder = spec.config.codebooks, spec.build_decoder(rngs)
        architecture = decoder.backbone.architecture
        self.config, self.decoder = config, decoder
        self.sites = tuple(config.sites(architecture.layers))
        self.codebooks = nnx.Dict({x: SummedCodes(config, architecture.width) for x in self.sites})

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        return self._forward(batch.target, jnp.asarray(batch.weights), key)

    def after_step(self, outputs: Outputs) -> tuple[Weights, Logs]:
        real = (outputs.codes != FREE) & (outputs.weights[:, None, None, None] > 0)
        by_site = jax.vmap(lambda codes, own: code_counts(codes, own, self.config.size), 2)
        return {}, codebook_usage(by_site(outputs.codes, real))

    def read(self, tokens: Tokens) -> tuple[Float[Array, " batch"], Codes]:
        """Each row's nll, and the codes of each token but the last, which is its end."""
        outputs = self._forward(tokens, jnp.ones(len(tokens.ids)), None)
        return outputs.nll, outputs.codes[:, 1:]

    def activations(self, tokens: Tokens) -> Float[Array, "batch seq sites embed"]:
        """The sublayers' outputs without codebooks, at the same tokens as `read`."""
        found = []

        def note(layer: int, sublayer: Sublayer, x: States) -> States:
            found.extend([x] * (site_name(layer, sublayer) in self.sites))
            return x

        self.decoder.hidden(tokens, lambda _: Steering(recode=note))
        return jnp.stack(found, axis=2)[:, 1:]

    def steered_decoder(
        self, z: Switches | None, batch: Batch
    ) -> tuple[CausalDecoder, Callable[[Switches | None], Steer], Switches | None]:
        return self.decoder, lambda switches: self._steer([], switches), z

    def _forward(self, target: Tokens, weights: Array, key: PRNGKeyArray | None) -> Outputs:
        notes: list[tuple[Array, ...]] = []
        nll = self.decoder.nll(target, self._steer(notes), key)
        coded = jnp.asarray(target.mask).at[:, 0].set(False)
        each = [QuantizationErrors.between(x, summed, coded) for x, summed, _ in notes]
        gaps = jax.tree.map(lambda *x: jnp.mean(jnp.stack(x), axis=0), *each)
        codes = jnp.where(coded[..., None, None], jnp.stack([x[2] for x in notes], axis=2), FREE)
        return Outputs(
            nll=nll,
            tokens=jnp.sum(target.mask, 1, jnp.float32),
            weights=weights,
            gaps=gaps,
            codes=codes,
        )

    def _steer(self, notes: list[tuple[Array, ...]], switches: Switches | None = None) -> Steer:
        def steering(prefix: Prefix) -> Steering:
            def recode(layer: int, sublayer: Sublayer, x: States) -> States:
                if (site := site_name(layer, sublayer)) not in self.sites:
                    return x
                codes = self.codebooks[site].top_codes(x)
                if switches is not None:
                    wanted = switches[:, None, self.sites.index(site)]
                    codes = jnp.where(wanted == FREE, codes, wanted)
                summed = self.codebooks[site].sum_codes(codes)
                notes.append((x, summed, codes))
                # The start token's states are huge, and the same in every sentence.
                return jnp.where(prefix.at[:, None] == 0, x, straight_through(summed, x))

            return Steering(recode=recode)

        return steering
