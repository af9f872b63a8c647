"""Small sequence models, and steps of inference that they can learn by heart."""

import numpy as np

import lvae_jax as lvae
from lvae_jax.runtime.trained_model import origin_of

KINDS = {"cats": "pets", "dogs": "hunters", "birds": "fliers", "cows": "grazers"}
STEPS = [
    {"premises": [f"{name} are {kind}", f"{kind} need water"], "text": text, "type": label}
    for name, kind in KINDS.items()
    for label, text in {
        "ARG-SUB": f"{name} need water",
        "FRAME-CONJ": f"{name} are {kind} and {kind} need water",
    }.items()
]


def small(config, **changes):
    """One shape and one layer a side. Keys use `__` for a dot."""
    sides = {
        f"{side}.{name}": value
        for side in config.sides
        for name, value in {"backbone": "tiny", "layers": 1, "tuning": "full"}.items()
    }
    return config.with_settings(
        {
            **sides,
            "max_length": 12,
            "training.steps": 120,
            "training.batch_size": 16,
            "training.buckets": 1,
            "training.optimizer": "adamw",
            "training.learning_rate": 5e-3,
            "training.backbone_rate": 1,
            "training.precision": "float32",
            **{key.replace("__", "."): value for key, value in changes.items()},
        }
    )


def small_codes(codebook="ema", **changes):
    return small(lvae.recipes.t5vqvae(codebook=codebook), **{"bottleneck__size": 48} | changes)


def small_features(**changes):
    books = {"codebooks__size": 32, "codebooks__active": 4, "decoder__layers": 2}
    return small(lvae.recipes.codebook_features(), **books | changes)


def all_weights(model):
    return {name: np.asarray(x) for name, x in origin_of(model).runner.weights.items()}
