"""Attention in one bfloat16 kernel: cuDNN's on a GPU, and Pallas's flash attention on a TPU."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.parallel.rules import sizes_in_use, spec
from lvae_jax.nn.positions import Heads

_HIDDEN = -1e9
_TPU_BLOCK = 128


def supports(platform: str | None, head_width: int) -> bool:
    return platform in _KERNELS and head_width % 8 == 0 and head_width <= 128


def fused_attend(
    queries: Heads,
    context: KeyValues,
    visible: Bool[Array, "#batch #seq slots"] | None,
    platform: str,
    scale: float,
) -> Float[Array, "batch heads seq head"]:
    """As `attend` without a bias."""
    (batch, heads, length, _), slots = queries.shape, context.keys.shape[2]
    kernel, multiple = _KERNELS[platform]

    def padded(x: Array) -> Array:
        x = jnp.repeat(x.astype(jnp.bfloat16), heads // x.shape[1], axis=1)
        return jnp.pad(x, ((0, 0), (0, 0), (0, -x.shape[2] % multiple), (0, 0)))

    mask = jnp.broadcast_to(True if visible is None else visible, (batch, length, slots))
    mask = jnp.pad(mask, ((0, 0), (0, -length % multiple), (0, -slots % multiple)))
    mask |= ~mask.any(axis=2, keepdims=True)  # padding must see something, or its gradient is NaN
    inputs = *map(padded, (queries, *context)), mask[:, None]
    found = _on_each_device(lambda *x: kernel(*x, scale), queries.shape)(*inputs)
    return found[:, :, :length].astype(jnp.float32)


def _on_each_device(kernel: Callable[..., Array], shape: tuple[int, ...]) -> Callable[..., Array]:
    """The compiler cannot split a kernel by itself."""
    if (sizes := sizes_in_use()) is None:
        return kernel
    by_head, by_row = (spec(axes, shape, sizes) for axes in [("batch", "heads"), ("batch",)])
    given = (by_head, by_head, by_head, by_row)
    return jax.shard_map(kernel, in_specs=given, out_specs=by_head, check_vma=False)


def _cudnn(queries: Array, keys: Array, values: Array, mask: Array, scale: float) -> Array:
    q, k, v = (x.swapaxes(1, 2) for x in (queries, keys, values))
    found = jax.nn.dot_product_attention(q, k, v, mask=mask, scale=scale, implementation="cudnn")
    return found.swapaxes(1, 2)


def _flash(queries: Array, keys: Array, values: Array, mask: Array, scale: float) -> Array:
    from jax.experimental.pallas.ops.tpu.flash_attention import flash_attention

    bias = jnp.where(mask, 0, _HIDDEN).astype(jnp.bfloat16).repeat(queries.shape[1], axis=1)
    return flash_attention(queries, keys, values, bias, sm_scale=scale)


_KERNELS: dict[str | None, tuple[Callable[..., Any], int]] = {
    "gpu": (_cudnn, 2),
    "tpu": (_flash, _TPU_BLOCK),
}
"""Each with the number that lengths must be a multiple of."""
