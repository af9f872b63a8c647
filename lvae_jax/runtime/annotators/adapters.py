"""A trained labeller as one small file: its head's weights, and which backbone they read."""

import functools
import os
from pathlib import Path

import numpy as np
import tokenizers
from flax import nnx

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.heads.chart import ChartHead
from lvae_jax.models.heads.roles import RoleHead
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones import locations
from lvae_jax.nn.backbones.identity import Backbone
from lvae_jax.nn.backbones.own_format import read_description, read_own_weights, write_described
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Frozen, Weights
from lvae_jax.runtime.initial_params import frozen_weights
from lvae_jax.runtime.labeller import Labeller, most_words
from lvae_jax.runtime.runner import Runner

SHIPPED = Path(__file__).parent / "weights"

_HEADS = {"roles": RoleHead.kind, "tree": ChartHead.kind}
_TOKENIZER = "tokenizer.json"


def adapter_path(layer: str) -> Path:
    folder = Path(os.environ.get("LVAE_LABELLERS") or SHIPPED).expanduser()
    if not (path := folder / f"{layer}.safetensors").is_file():
        raise InputError(f"{path}: no such labeller")
    return path


def write_adapter(path: Path, spec: ModelSpec[TaskConfig], weights: Weights, credit: str) -> None:
    """In float16. A Hub backbone's tokenizer is its own to distribute, and is left out."""
    backbone = spec.backbones["encoder"]
    facts = {
        "credit": credit,
        "config": spec.config.to_json(),
        "backbone": backbone.to_json(),
        "tokenizer": None if backbone.revision else spec.tokenizers["encoder"].to_json(),
    }
    names = spec.module.shapes(nnx.Param)
    write_described(path, {name: np.asarray(weights[name], np.float16) for name in names}, facts)


class Adapters:
    """Opens each labeller once. Those that read a backbone alike hold one copy of it."""

    def __init__(self) -> None:
        self._opened: dict[tuple[Path, str], Labeller] = {}

    def labeller(self, path: Path, sha256: str) -> Labeller:
        if (path, sha256) not in self._opened:
            self._opened[path, sha256] = self._open(path)
        return self._opened[path, sha256]

    def _open(self, path: Path) -> Labeller:
        use_compilation_cache()
        spec, layout = _spec(path), Layout.local()
        own = dict(read_own_weights(path, spec.module.shapes(nnx.Param)))
        alike = (x.runner for x in self._opened.values() if read_alike(x.runner.spec, spec))
        if other := next(alike, None):
            frozen = {name: other.weights[name] for name in spec.module.shapes(Frozen)}
        else:
            frozen = frozen_weights(spec, layout)
        return Labeller(Runner(spec, layout.place_weights(own) | frozen, layout))


def word_limit(layer: str) -> int:
    """The most words that the layer's labeller reads as one sentence."""
    return most_words(_spec(adapter_path(layer)))


def read_alike(one: ModelSpec[TaskConfig], other: ModelSpec[TaskConfig]) -> bool:
    """Whether they make the same features of any sentence."""
    first, second = (
        (x.backbones, x.config.encoder, x.config.max_length, x.tokenizers["encoder"].to_json())
        for x in (one, other)
    )
    return first == second


def _spec(path: Path) -> ModelSpec[TaskConfig]:
    facts = read_description(path)
    if facts is None or not {"config", "backbone", "tokenizer"} <= facts.keys():
        raise InputError(f"{path}: not a labeller of lvae_jax")
    config, backbone = TaskConfig.from_json(facts["config"]), Backbone.from_json(facts["backbone"])
    if config.head.kind != _HEADS[path.stem]:
        raise InputError(f"{path}: does not label {path.stem}")
    if facts["tokenizer"] is None:
        tokenizer = _hub_tokenizer(backbone.name, backbone.revision)
    else:
        tokenizer = Tokenizer.from_json(facts["tokenizer"])
    return ModelSpec(config, "float32", {"encoder": backbone}, {"encoder": tokenizer})


@functools.cache
def _hub_tokenizer(name: str, revision: str | None) -> Tokenizer:
    """Without `transformers`, which takes seconds to import."""
    locations.locate(name, revision, weights_only=True)
    folder = hub.cached(name, revision, [_TOKENIZER])
    if folder is None or not (folder / _TOKENIZER).exists():
        folder = hub.download(name, revision, [_TOKENIZER], what="backbone")
    if not (folder / _TOKENIZER).exists():
        raise InputError(f"{name}: its {_TOKENIZER} is not here and cannot be downloaded")
    return Tokenizer(tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER)), spaced=False)
