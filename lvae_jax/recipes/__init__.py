"""Published models, and our own default, as functions that return a `Config`."""

from lvae_jax.recipes.core import beta_vae, bowman, default, della, langvae, llamavae, optimus

__all__ = ["beta_vae", "bowman", "default", "della", "langvae", "llamavae", "optimus"]
