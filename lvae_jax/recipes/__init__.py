"""Published models, and our own default, as functions that return a config."""

from lvae_jax.recipes.core import beta_vae, bowman, default, della, langvae, llamavae, optimus
from lvae_jax.recipes.similarity import cross_encoder, sbert

__all__ = [
    "beta_vae",
    "bowman",
    "cross_encoder",
    "default",
    "della",
    "langvae",
    "llamavae",
    "optimus",
    "sbert",
]
