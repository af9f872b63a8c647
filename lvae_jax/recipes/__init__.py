"""Published models, and our own default, as functions that return a config."""

from lvae_jax.recipes.core import beta_vae, bowman, default, della, langvae, llamavae, optimus
from lvae_jax.recipes.flows import inn, inn_cluster, invertible_cvae
from lvae_jax.recipes.roles import cvae, dsr_vae, role_groups
from lvae_jax.recipes.sequences import codebook_features, t5_bottleneck, t5_inference, t5vqvae
from lvae_jax.recipes.similarity import cross_encoder, sbert
from lvae_jax.recipes.syntax import dss_vae, graph_vae, hrq_vae, sivae, vgvae

__all__ = [
    "beta_vae",
    "bowman",
    "codebook_features",
    "cross_encoder",
    "cvae",
    "default",
    "della",
    "dsr_vae",
    "dss_vae",
    "graph_vae",
    "hrq_vae",
    "inn",
    "inn_cluster",
    "invertible_cvae",
    "langvae",
    "llamavae",
    "optimus",
    "role_groups",
    "sbert",
    "sivae",
    "t5_bottleneck",
    "t5_inference",
    "t5vqvae",
    "vgvae",
]
