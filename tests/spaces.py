"""Latent spaces and loss heads on their own, without an encoder or a decoder."""

import jax
import numpy as np
from flax import nnx

from lvae_jax.models.losses.term import ForwardPass
from lvae_jax.nn.weights import AbstractModule

KEY = jax.random.key(0)


def built(build, spread=0.5, **values):
    """With random weights, but for those given. Keys use `__` for a slash."""
    module, random = AbstractModule.of(build), np.random.default_rng(0)
    weights = {name: random.normal(0, spread, x.shape) for name, x in module.shapes().items()}
    weights |= {name.replace("__", "/"): x for name, x in values.items()}
    return module.fill({name: jax.device_put(np.float32(x)) for name, x in weights.items()})


def space_of(config, features=3, **options):
    return built(lambda rngs: config.build(features, 1, rngs), **options)


def compiled(function, module, *arguments):
    """One program costs much less than running its operations one by one."""
    return jax.device_get(nnx.jit(function)(module, *arguments))


def forward_pass(space, evidence, key=KEY, **others):
    z = space.draw_in_training(evidence, key)
    given = {
        "space": space,
        "evidence": evidence,
        "z": z,
        "decoder_input": space.training_decoder_input(evidence, z, key),
        "key": jax.random.fold_in(key, 1),
        "densities": lambda z: space.densities(evidence, z),
    }
    return ForwardPass(**dict.fromkeys(ForwardPass._fields) | given | others)
