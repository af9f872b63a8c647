"""What it takes to add a bottleneck, an injection or a loss term of one's own."""

from lvae_jax.bottlenecks.bottleneck import Bottleneck, Densities, LatentSpace
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.steering import Steering
from lvae_jax.objectives.term import Outputs, Term

__all__ = [
    "Bottleneck",
    "Cue",
    "Densities",
    "DiagonalGaussian",
    "Injection",
    "Injector",
    "KeyValues",
    "LatentSpace",
    "Outputs",
    "Steering",
    "Term",
]
