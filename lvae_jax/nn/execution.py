"""How a training step is computed. It is no part of a model, and may change on resuming."""

import contextlib
import contextvars
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Self

import jax
from jaxtyping import Array

from lvae_jax.base.settings import checked_count

LARGE = 10**9
"""The number of weights from which layers are scanned and recomputed unless the user says no."""

_CUSTOM_GRADIENTS = contextvars.ContextVar("custom_gradients", default=True)


@contextlib.contextmanager
def custom_gradients(enabled: bool) -> Iterator[None]:
    """While tracing, decides whether our own backward passes are used.

    They are faster, and keep bfloat16 products so, but `jax.jvp` and `jax.hessian` fail on them.
    """
    token = _CUSTOM_GRADIENTS.set(enabled)
    try:
        yield
    finally:
        _CUSTOM_GRADIENTS.reset(token)


def differentiable(function: jax.custom_vjp[Array]) -> Callable[..., Array]:
    """`function` with its own backward pass or, where those are off, as plain JAX."""
    return function if _CUSTOM_GRADIENTS.get() else inspect.unwrap(function)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Execution:
    micro_batches: int = 1
    scan: bool | None = None
    """Compile one layer and loop over it."""
    remat: bool | None = None
    """Recompute a layer's activations for its gradient, instead of keeping them."""
    fused_attention: bool = False
    platform: str = "cpu"

    def __post_init__(self) -> None:
        checked_count("micro_batches", self.micro_batches, 1, 1 << 16)

    def settled(self, weights: int, platform: str) -> Self:
        scan, remat = (weights >= LARGE if x is None else x for x in (self.scan, self.remat))
        return dataclasses.replace(self, scan=scan, remat=remat, platform=platform)

    @property
    def kernel(self) -> str | None:
        """The platform whose fused attention is used."""
        return self.platform if self.fused_attention else None
