"""What it takes to add an injection or a loss term of one's own."""

from lvae_jax.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.steering import Steering
from lvae_jax.objectives.term import Outputs, Term

__all__ = ["Cue", "Injection", "Injector", "KeyValues", "Outputs", "Steering", "Term"]
