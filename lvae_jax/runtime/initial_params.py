"""The weights that no checkpoint holds: frozen ones, and the values that training starts from."""

import itertools
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from flax import nnx

from lvae_jax.base.errors import InputError
from lvae_jax.models.encoders.pooled import PooledEncoder
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.backbones.sources import Source, open_source
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Fitted, Frozen, Weights


def frozen_weights(spec: ModelSpec, layout: Layout) -> Weights:
    return _read_pretrained(spec, spec.module.shapes(Frozen), layout)


def initial_trained_weights(spec: ModelSpec, layout: Layout) -> Weights:
    shapes = spec.module.shapes(nnx.Param)
    pretrained = {name: shapes[name] for name in shapes if name in spec.pretrained_names}
    new = layout.for_weights({name: shapes[name] for name in shapes if name not in pretrained})
    drawn = spec.module.initial(jax.random.key(spec.config.training.seed), new)
    return drawn | _read_pretrained(spec, pretrained, layout)


def initial_fitted_weights(spec: ModelSpec, layout: Layout) -> Weights:
    """The encoder's own dense layers, and zeros for what is still to be fitted to the text."""
    shapes = spec.module.shapes(Fitted)
    weights = {name: np.zeros(shape.shape, shape.dtype) for name, shape in shapes.items()}
    encoder = getattr(spec.module.abstract, "encoder", None)
    stages = encoder.stages if isinstance(encoder, PooledEncoder) else None
    if stages and len(stages.layers):
        folder = verified_source(spec, "encoder", weights_only=False).folder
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


def verified_source(spec: ModelSpec, side: Side, weights_only: bool = True) -> Source:
    backbone = spec.backbones[side]
    name = str(spec.copies.get(backbone.sha256, backbone.name))
    source = open_source(name, side, backbone.revision, weights_only=weights_only)
    if source.content_hash() != backbone.sha256:
        raise InputError(
            f"{name}: these are not the {side} weights that the model was trained with "
            f"(their SHA-256 was {backbone.sha256})"
        )
    return source


def _read_pretrained(
    spec: ModelSpec, shapes: Mapping[str, jax.ShapeDtypeStruct], layout: Layout
) -> Weights:
    """Both sides at once, since much of the time goes to the system's finding of fresh memory."""
    streams, ended = {}, threading.Event()
    for side in spec.config.sides:
        prefix, architecture = f"{side}/backbone/", spec.backbones[side].architecture
        wanted = {n.removeprefix(prefix): s for n, s in shapes.items() if n.startswith(prefix)}
        if wanted:
            streams[prefix] = verified_source(spec, side).weights(architecture, wanted)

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
