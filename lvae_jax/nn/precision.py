"""Matrix products in float32 or bfloat16, always accumulated and returned in float32."""

import functools
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lvae_jax.base.processor import processor_flags
from lvae_jax.nn.execution import differentiable
from lvae_jax.nn.sharding import shard_along

Precision = Literal["float32", "bfloat16"]
Axes = tuple[str | None, ...]


class TransposedKernel(NamedTuple):
    """A kernel stored with a row for each output."""

    rows: Float[Array, "outputs inputs"]


def contract(spec: str, left: Array, right: Array, precision: Precision) -> Array:
    """`einsum` with both operands rounded to `precision`."""
    return jnp.einsum(
        spec,
        left.astype(precision),
        right.astype(precision),
        precision=device_precision(precision),
        preferred_element_type=jnp.float32,
    )


def device_precision(precision: Precision) -> jax.lax.Precision:
    """TPUs and GPUs round float32 operands unless they are asked not to."""
    return jax.lax.Precision.HIGHEST if precision == "float32" else jax.lax.Precision.DEFAULT


def matmul(
    x: Float[Array, "*rows inputs"],
    kernel: Float[Array, "inputs outputs"] | TransposedKernel,
    precision: Precision,
    axes: Axes = (),
) -> Float[Array, "*rows outputs"]:
    """`axes` names those of the kernel that stay split while it is used."""
    rows = x.reshape(-1, x.shape[-1])  # CPU kernels are fastest on plain matrices
    if isinstance(kernel, TransposedKernel):
        y = _transposed_kernel_product(rows, kernel.rows, precision)
    else:
        y = differentiable(_matmul)(rows, kernel, precision, axes)
    return y.reshape(*x.shape[:-1], y.shape[-1])


def _transposed_kernel_product(x: Array, rows: Array, precision: Precision) -> Array:
    """A CPU rearranges a second float32 operand on every call, so that should be the smaller."""
    if precision == "bfloat16" or _is_ragged(len(x)):
        return contract("ri,oi->ro", x, rows, precision)
    y = contract("oi,ri->or", rows, x, precision)
    return (jax.lax.optimization_barrier(y) if jax.default_backend() == "cpu" else y).T


def _is_ragged(columns: int) -> bool:
    """With AVX-512, a second operand of 50 columns takes half as long again as one of 64."""
    wide = jax.default_backend() == "cpu" and "avx512f" in processor_flags()
    return wide and columns > 48 and columns % 64 != 0


def transposed_matmul(
    x: Float[Array, "rows inputs"], y: Float[Array, "rows outputs"], precision: Precision
) -> Float[Array, "inputs outputs"]:
    """`x.T @ y`. A CPU uses its bfloat16 units only if `x` is really transposed first."""

    def plain(x: Array, y: Array) -> Array:
        return contract("ri,ro->io", x, y, precision)

    def transposed(x: Array, y: Array) -> Array:
        return contract(
            "ir,ro->io", jax.lax.optimization_barrier(x.T.astype(precision)), y, precision
        )

    if precision == "float32":
        return plain(x, y)
    return jax.lax.platform_dependent(x, y, cpu=transposed, default=plain)


def lookup_barrier(table: Array, index: Array) -> tuple[Array, Array]:
    """Returns both unchanged, for indexing one with the other.

    A CPU indexes bfloat16 as float32, and would otherwise widen a whole table once for all of its
    readers.
    """
    if table.dtype != jnp.bfloat16:
        return table, index
    return jax.lax.platform_dependent(
        (table, index), cpu=jax.lax.optimization_barrier, default=lambda pair: pair
    )


def _gather_kernel(kernel: Array, precision: Precision, axes: Axes) -> Array:
    """Left to itself on a large mesh, the compiler gathers the whole batch instead."""
    return shard_along(kernel.astype(precision), *axes)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _matmul(x: Array, kernel: Array, precision: Precision, axes: Axes) -> Array:
    return contract("ri,io->ro", x, _gather_kernel(kernel, precision, axes), precision)


def _forward(
    x: Array, kernel: Array, precision: Precision, axes: Axes
) -> tuple[Array, tuple[Array, Array]]:
    return _matmul(x, kernel, precision, axes), (x, kernel)


def _backward(
    precision: Precision, axes: Axes, saved: tuple[Array, Array], grad: Array
) -> tuple[Array, Array]:
    # Autodiff would multiply the float32 cotangent as it is, and lose the bfloat16 units.
    x, kernel = saved
    return (
        contract("ro,io->ri", grad, _gather_kernel(kernel, precision, axes), precision).astype(
            x.dtype
        ),
        transposed_matmul(x, grad, precision).astype(kernel.dtype),
    )


_matmul.defvjp(_forward, _backward)


def add_bias(x: Float[Array, "*rows outputs"], bias: Float[Array, " outputs"]) -> Array:
    return differentiable(_add_bias)(x, bias)


@jax.custom_vjp
def _add_bias(x: Array, bias: Array) -> Array:
    return x + bias


def _sum_of_rows(grad: Float[Array, "*rows outputs"]) -> Float[Array, " outputs"]:
    """As a product: on a CPU, `sum` is a hundred times slower over a few long rows."""
    rows = grad.reshape(-1, grad.shape[-1])
    return contract("r,ro->o", jnp.ones(len(rows)), rows, "float32")


_add_bias.defvjp(lambda x, bias: (x + bias, None), lambda _, grad: (grad, _sum_of_rows(grad)))
