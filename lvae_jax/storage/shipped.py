"""Models that come with the package: our own weights in one file, over backbones on the Hub."""

import os
from pathlib import Path

import numpy as np
from flax import nnx

from lvae_jax.backbones.identity import Backbone
from lvae_jax.backbones.own_format import read_description, read_own_weights, write_described
from lvae_jax.backbones.sources import open_source
from lvae_jax.base.files import PathLike
from lvae_jax.model.blueprint import SIDES, Blueprint
from lvae_jax.model.config import Config
from lvae_jax.nn.weights import Fitted, Weights

SHIPPED = Path(__file__).parent / "models"
ADAPTERS = "adapters.safetensors"
NAMES = ("english", "explanations")


def shipped_folder(name: PathLike) -> Path | None:
    """A file or folder of the user's with that name comes first."""
    return SHIPPED / name if str(name) in NAMES and not os.path.lexists(name) else None


def write_shipped(folder: Path, blueprint: Blueprint, weights: Weights) -> None:
    """In float16. The tokenizers are their backbones' to distribute, and are left out."""
    backbones = {side: backbone.to_json() for side, backbone in blueprint.backbones.items()}
    arrays = {  # float32 holds every token's id exactly
        name: np.asarray(weights[name], np.float32 if shape.dtype.kind == "i" else np.float16)
        for name, shape in blueprint.skeleton.shapes(nnx.Param, Fitted).items()
    }
    facts = {"config": blueprint.config.to_json(), "backbones": backbones}
    write_described(folder / ADAPTERS, arrays, facts)


def read_shipped(folder: Path) -> tuple[Blueprint, dict[str, np.ndarray]]:
    facts = read_description(path := folder / ADAPTERS)
    assert facts is not None
    backbones = {side: Backbone.from_json(facts["backbones"][side]) for side in SIDES}
    tokenizers = {
        side: open_source(x.name, side, x.revision).tokenizer(()) for side, x in backbones.items()
    }
    blueprint = Blueprint(Config.from_json(facts["config"]), "float32", backbones, tokenizers)
    return blueprint, dict(read_own_weights(path, blueprint.skeleton.shapes(nnx.Param, Fitted)))
