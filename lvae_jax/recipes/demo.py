"""The two small models that `lvae demo` trains on `grammar`."""

from lvae_jax.models.config import Config
from lvae_jax.recipes.core import pooled_vae

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

_SHARED = {"max_length": 24, "training.buckets": 2, "training.validation_examples": 32}


def pretrained_demo() -> Config:
    return pooled_vae(encoder=MINILM).with_settings({**_SHARED, "training.steps": 130})


def offline_demo() -> Config:
    """Both backbones start from random weights, so all of them learn, at the full rate."""
    return pooled_vae(encoder="tiny", decoder="tiny", latent_size=64).with_settings(
        {
            **_SHARED,
            "encoder.tuning": "full",
            "decoder.tuning": "full",
            "injections.remainder.gates": 128,
            "training.backbone_rate": 1.0,
            "training.steps": 400,
        }
    )
