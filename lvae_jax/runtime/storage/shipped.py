"""Models that come with the package: our own weights in one file, over backbones on the Hub."""

import os
from pathlib import Path

import numpy as np
from flax import nnx

from lvae_jax.base.files import PathLike
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import SIDES
from lvae_jax.nn.backbones.identity import Backbone
from lvae_jax.nn.backbones.own_format import read_description, read_own_weights, write_described
from lvae_jax.nn.backbones.sources import open_source
from lvae_jax.nn.weights import Fitted, Weights

SHIPPED = Path(__file__).parent / "models"
ADAPTERS = "adapters.safetensors"
NAMES = ("english", "explanations")


def shipped_folder(name: PathLike) -> Path | None:
    """A file or folder of the user's with that name comes first."""
    return SHIPPED / name if str(name) in NAMES and not os.path.lexists(name) else None


def write_shipped(folder: Path, spec: ModelSpec[Config], weights: Weights) -> None:
    """In float16. The tokenizers are their backbones' to distribute, and are left out."""
    backbones = {side: backbone.to_json() for side, backbone in spec.backbones.items()}
    arrays = {  # float32 holds every token's id exactly
        name: np.asarray(weights[name], np.float32 if shape.dtype.kind == "i" else np.float16)
        for name, shape in spec.module.shapes(nnx.Param, Fitted).items()
    }
    facts = {"config": spec.config.to_json(), "backbones": backbones}
    write_described(folder / ADAPTERS, arrays, facts)


def read_shipped(folder: Path) -> tuple[ModelSpec[Config], dict[str, np.ndarray]]:
    facts = read_description(path := folder / ADAPTERS)
    assert facts is not None
    backbones = {side: Backbone.from_json(facts["backbones"][side]) for side in SIDES}
    tokenizers = {
        side: open_source(x.name, side, x.revision).tokenizer(()) for side, x in backbones.items()
    }
    spec = ModelSpec(Config.from_json(facts["config"]), "float32", backbones, tokenizers)
    return spec, dict(read_own_weights(path, spec.module.shapes(nnx.Param, Fitted)))
