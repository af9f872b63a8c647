"""How a training step is computed. It is no part of a model, and may change on resuming."""

import dataclasses
from typing import Self

from lvae_jax.base.settings import checked_count

LARGE = 10**9
"""The number of weights from which layers are scanned and recomputed unless the user says no."""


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
