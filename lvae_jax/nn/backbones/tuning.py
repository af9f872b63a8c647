"""The settings that encoder and decoder share: which backbone, how much of it, and what learns."""

import dataclasses
from typing import Literal

from flax import nnx

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, Settings, bounded
from lvae_jax.nn.backbones.architecture import ROLES, Architecture, Role
from lvae_jax.nn.backbones.lstm import Lstm
from lvae_jax.nn.backbones.network import Network
from lvae_jax.nn.backbones.transformer import Transformer
from lvae_jax.nn.layers import Adaptation
from lvae_jax.nn.precision import Precision


@dataclasses.dataclass(frozen=True, kw_only=True)
class LstmSize(Settings):
    width: int = bounded(256, least=1, most=65_536)
    cells: int = bounded(512, least=1, most=65_536)
    depth: int = bounded(1, least=1, most=64)
    vocabulary: int = bounded(10_000, least=258, most=1 << 20)
    """The most tokens. They are learned from the training text, and include every byte."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class BackboneSettings(Part):
    backbone: str
    """A Hugging Face id, a local folder, `tiny` or `lstm`."""
    tuning: Literal["frozen", "lora", "adapter", "full"] = "frozen"
    layers: int | None = bounded(None, least=1)
    """Run at most this many of the backbone's first layers."""
    lora_rank: int = bounded(16, least=1)
    lora_targets: tuple[Role, ...] = ROLES
    adapter_size: int = bounded(128, least=1, most=65_536)
    lstm: LstmSize = dataclasses.field(default_factory=LstmSize)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tuning == "lora" and not self.lora_targets:
            raise InputError("lora_targets is empty, so tuning=lora would train nothing")

    def truncate_layers(self, architecture: Architecture) -> Architecture:
        if architecture.recurrent:
            return architecture
        layers = min(architecture.layers, self.layers or architecture.layers)
        return dataclasses.replace(architecture, layers=layers)

    def network(self, architecture: Architecture, precision: Precision, rngs: nnx.Rngs) -> Network:
        if architecture.recurrent:
            return Lstm(architecture, precision, rngs)
        adaptation = Adaptation(
            precision=precision,
            trained=self.tuning == "full",
            lora_rank=self.lora_rank,
            lora_targets=self.lora_targets if self.tuning == "lora" else (),
            adapter_size=self.adapter_size if self.tuning == "adapter" else 0,
        )
        return Transformer(self.truncate_layers(architecture), adaptation, rngs)
