"""One layer of the transformer: attention, cross-attention if it has that, and an MLP."""

from collections.abc import Callable
from typing import NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.attention import KeyValues, attend
from lvae_jax.nn.backbones.architecture import Architecture, Role
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.fused_attention import fused_attend, supports
from lvae_jax.nn.layers import ACTIVATIONS, Adaptation, Dense, Norm, Projection
from lvae_jax.nn.packing import Packing, packed, padded
from lvae_jax.nn.parallel.rules import along
from lvae_jax.nn.positions import Heads, Rotation
from lvae_jax.nn.steering import Remap, Sublayer, Values, unmapped


class Sight(NamedTuple):
    """How tokens see the slots and each other. All layers share it."""

    visible: Bool[Array, "#batch #seq slots"] | None = None
    bias: Float[Array, "heads seq slots"] | None = None
    rotation: Rotation | None = None
    kernel: str | None = None
    """The platform whose fused attention to use, where it applies."""
    packing: Packing | None = None
    """If given, states are packed, and only attention has them in rows."""
    context_visible: Bool[Array, "batch 1 states"] | None = None
    context_bias: Float[Array, "#heads seq states"] | None = None


class LayerCache(NamedTuple):
    own: KeyValues | None
    """Memory slots, followed in generation by room for the tokens."""
    cross: KeyValues | None


class Attention(nnx.Module):
    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        self.architecture, self.adaptation = architecture, adaptation
        width, head = architecture.width, architecture.head_width
        self.query = self._projection(width, architecture.heads * head, "query", rngs)
        self.key = self._projection(width, architecture.memory_heads * head, "key", rngs)
        self.value = self._projection(width, architecture.memory_heads * head, "value", rngs)
        self.output = self._projection(architecture.heads * head, width, "output", rngs)

    def key_values(self, x: Hidden, packing: Packing | None = None) -> KeyValues:
        x = packed(x, packing)
        return KeyValues(*(self._by_head(padded(f(x), packing)) for f in (self.key, self.value)))

    def attended(
        self, x: Hidden, context: KeyValues, sight: Sight, remap: Remap = unmapped
    ) -> Hidden:
        queries = self._by_head(remap("query", padded(self.query(x), sight.packing)))
        queries = queries if sight.rotation is None else sight.rotation(queries)
        precision, scaled = self.adaptation.precision, self.architecture.scaled_attention
        width, kernel = queries.shape[-1], sight.kernel
        # cuDNN gives some biases no gradient, and says nothing.
        if kernel and supports(kernel, width) and precision == "bfloat16" and sight.bias is None:
            found = fused_attend(
                queries, context, sight.visible, kernel, width**-0.5 if scaled else 1.0
            )
        else:
            found = attend(
                queries, context, sight.visible, precision, bias=sight.bias, scaled=scaled
            )
        joined = found.swapaxes(1, 2).reshape(len(found), found.shape[2], -1)
        return self.output(packed(joined, sight.packing))

    def _by_head(self, x: Values) -> Heads:
        heads = x.reshape(*x.shape[:2], -1, self.architecture.head_width).swapaxes(1, 2)
        return along(heads, "batch", "heads")

    def _projection(self, inputs: int, outputs: int, role: Role, rngs: nnx.Rngs) -> Projection:
        bias = role in self.architecture.biases
        return Projection(inputs, outputs, role, self.adaptation, rngs, bias=bias)


class Block(Attention):
    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        super().__init__(architecture, adaptation, rngs)
        width, mlp_width = architecture.width, architecture.mlp_width
        self.up = self._projection(width, mlp_width, "up", rngs)
        self.down = self._projection(mlp_width, width, "down", rngs)
        self.attention_norm = make_norm(architecture, adaptation)
        self.mlp_norm = make_norm(architecture, adaptation)
        if architecture.gated:
            self.gate = self._projection(width, mlp_width, "up", rngs)
        if architecture.cross_attention:
            self.cross = Attention(architecture, adaptation, rngs)
            self.cross_norm = make_norm(architecture, adaptation)
        if size := adaptation.adapter_size:
            self.adapter_in = Dense(width, size, precision=adaptation.precision, rngs=rngs)
            self.adapter_out = Dense(
                size, width, precision=adaptation.precision, rngs=rngs, scale=0
            )

    def __call__(
        self,
        x: Hidden,
        sight: Sight,
        past: LayerCache,
        remap: Remap,
        write_at: Int[Array, ""] | None = None,
        recode: Callable[[Sublayer, Hidden], Hidden] = lambda _, x: x,
    ) -> tuple[Hidden, LayerCache]:
        """The tokens' keys and values follow `past`, or go into its slots from `write_at` on."""
        inputs = self._before(self.attention_norm, x)
        keys = self._by_head(remap("key", padded(self.key(inputs), sight.packing)))
        own = KeyValues(
            keys if sight.rotation is None else sight.rotation(keys),
            self._by_head(remap("value", padded(self.value(inputs), sight.packing))),
        )
        if past.own is not None:
            own = past.own.followed_by(own) if write_at is None else past.own.written(own, write_at)
        x = self._after(
            self.attention_norm, x + recode("attention", self.attended(inputs, own, sight, remap))
        )
        if past.cross is not None:
            across = Sight(sight.context_visible, sight.context_bias, packing=sight.packing)
            read = self.cross.attended(self._before(self.cross_norm, x), past.cross, across)
            x = self._after(self.cross_norm, x + read)
        added = self._mlp(inputs := self._before(self.mlp_norm, x))
        if self.adaptation.adapter_size:  # beside the MLP, as in He et al. (2022)
            added += self.adapter_out(jax.nn.relu(self.adapter_in(inputs)))
        x = self._after(self.mlp_norm, x + recode("mlp", added))
        return x, LayerCache(own, past.cross)

    def slots_of(self, states: Hidden) -> KeyValues:
        """As if they were tokens that enter this layer, but have no position."""
        return self.key_values(self._before(self.attention_norm, states))

    def _before(self, norm: Norm, x: Hidden) -> Hidden:
        return norm(x) if self.architecture.norm_first else x

    def _after(self, norm: Norm, x: Hidden) -> Hidden:
        return x if self.architecture.norm_first else norm(x)

    def _mlp(self, x: Hidden) -> Hidden:
        activation = ACTIVATIONS[self.architecture.activation]
        up = along(self.up(x), "batch", None, "mlp")
        if self.architecture.gated:
            return self.down(activation(along(self.gate(x), "batch", None, "mlp")) * up)
        return self.down(activation(up))


def make_norm(architecture: Architecture, adaptation: Adaptation) -> Norm:
    width, epsilon = architecture.width, architecture.norm_epsilon
    return Norm(width, epsilon, adaptation, centred=not architecture.rms_norm)
