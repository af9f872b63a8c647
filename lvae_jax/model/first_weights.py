"""The weights that no checkpoint holds: frozen ones, and the values that training starts from."""

import itertools
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.backbones.sources import Source, open_source
from lvae_jax.base.errors import InputError
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.nn.weights import Fitted, Frozen, Weights
from lvae_jax.parallel.mesh import Layout


def frozen_weights(blueprint: BaseBlueprint[Any], layout: Layout) -> Weights:
    return _read_pretrained(blueprint, blueprint.skeleton.shapes(Frozen), layout)


def initial_trained_weights(blueprint: BaseBlueprint[Any], layout: Layout) -> Weights:
    shapes = blueprint.skeleton.shapes(nnx.Param)
    pretrained = {name: shapes[name] for name in shapes if name in blueprint.pretrained_names}
    new = layout.for_weights({name: shapes[name] for name in shapes if name not in pretrained})
    drawn = blueprint.skeleton.initial(jax.random.key(blueprint.config.training.seed), new)
    return drawn | _read_pretrained(blueprint, pretrained, layout)


def initial_fitted_weights(blueprint: BaseBlueprint[Any], layout: Layout) -> Weights:
    """The encoder's own dense layers, and zeros for what is still to be fitted to the text."""
    shapes = blueprint.skeleton.shapes(Fitted)
    weights = {name: np.zeros(shape.shape, shape.dtype) for name, shape in shapes.items()}
    encoder = getattr(blueprint.skeleton.abstract, "encoder", None)
    stages = encoder.stages if isinstance(encoder, PooledEncoder) else None
    if stages and len(stages.layers):
        folder = verified_source(blueprint, "encoder", weights_only=False).folder
        assert folder is not None
        weights |= {f"encoder/stages/{name}": x for name, x in stages.read_weights(folder)}
    return layout.place_weights(weights)


def random_weights(shapes: Mapping[str, jax.ShapeDtypeStruct], layout: Layout) -> Weights:
    """Stand-ins for timing, of about the size that keeps every number normal."""
    weights: Weights = {}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = (random.random(shape.shape, np.float32) - 0.5) * 0.07 + name.endswith("/scale")
        weights |= layout.place_weights({name: values.astype(shape.dtype, copy=False)})
    return weights


def verified_source(blueprint: BaseBlueprint[Any], side: Side, weights_only: bool = True) -> Source:
    backbone = blueprint.backbones[side]
    name = str(blueprint.copies.get(backbone.sha256, backbone.name))
    source = open_source(name, side, backbone.revision, weights_only=weights_only)
    if source.content_hash() != backbone.sha256:
        raise InputError(
            f"{name}: these are not the {side} weights that the model was trained with "
            f"(their SHA-256 was {backbone.sha256})"
        )
    return source


def _read_pretrained(
    blueprint: BaseBlueprint[Any], shapes: Mapping[str, jax.ShapeDtypeStruct], layout: Layout
) -> Weights:
    """Both sides at once, since much of the time goes to the system's finding of fresh memory."""
    streams, ended = {}, threading.Event()
    for side in blueprint.config.sides:
        prefix, architecture = f"{side}/backbone/", blueprint.backbones[side].architecture
        wanted = {n.removeprefix(prefix): s for n, s in shapes.items() if n.startswith(prefix)}
        if wanted:
            streams[prefix] = verified_source(blueprint, side).weights(architecture, wanted)

    def placed(prefix: str) -> Weights:
        weights: Weights = {}
        for name, array in itertools.takewhile(lambda _: not ended.is_set(), streams[prefix]):
            weights |= layout.place_weights({prefix + name: array})
        return weights

    with ThreadPoolExecutor(max(len(streams), 1)) as pool:
        try:
            return {name: x for side in pool.map(placed, streams) for name, x in side.items()}
        finally:
            ended.set()  # or an error or Ctrl-C would wait for the rest of the weights
