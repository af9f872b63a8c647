"""The settings that encoder and decoder share: which backbone, how much of it, and what learns."""

import dataclasses
from typing import Literal

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, bounded
from lvae_jax.nn.layers import Adaptation
from lvae_jax.nn.precision import Precision

Target = Literal["query", "key", "value", "output", "up", "down"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tuned(Part):
    backbone: str
    """A Hugging Face id, a local folder or `tiny`."""
    tuning: Literal["frozen", "lora", "full"] = "frozen"
    layers: int | None = bounded(None, least=1)
    """Run at most this many of the backbone's first layers."""
    lora_rank: int = bounded(16, least=1)
    lora_targets: tuple[Target, ...] = ("query", "key", "value", "output", "up", "down")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tuning == "lora" and not self.lora_targets:
            raise InputError("lora_targets is empty, so tuning=lora would train nothing")

    def shortened(self, architecture: Architecture) -> Architecture:
        layers = min(architecture.layers, self.layers or architecture.layers)
        return dataclasses.replace(architecture, layers=layers)

    def adaptation(self, precision: Precision) -> Adaptation:
        return Adaptation(
            precision=precision,
            trained=self.tuning == "full",
            lora_rank=self.lora_rank,
            lora_targets=self.lora_targets if self.tuning == "lora" else (),
        )
