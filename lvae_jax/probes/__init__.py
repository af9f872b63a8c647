"""Questions asked of any `Codec`."""

from lvae_jax.probes.interpolation import Interpolation, interpolate
from lvae_jax.probes.meanings import CodeMeaning, code_meanings
from lvae_jax.probes.sums import Arithmetic, arithmetic
from lvae_jax.probes.traversal import Traversal, traverse

__all__ = [
    "Arithmetic",
    "CodeMeaning",
    "Interpolation",
    "Traversal",
    "arithmetic",
    "code_meanings",
    "interpolate",
    "traverse",
]
