"""How a stored model names its backbone."""

import dataclasses

from lvae_jax.base.settings import Settings
from lvae_jax.nn.backbones.architecture import Architecture


@dataclasses.dataclass(frozen=True, kw_only=True)
class Backbone(Settings):
    """Which pretrained weights a model was built on."""

    name: str
    revision: str | None
    sha256: str
    architecture: Architecture
