"""Questions asked of any `Codec`."""

from lvae_jax.probes.interpolation import Interpolation, interpolate
from lvae_jax.probes.sums import Arithmetic, arithmetic
from lvae_jax.probes.traversal import Traversal, traverse

__all__ = ["Arithmetic", "Interpolation", "Traversal", "arithmetic", "interpolate", "traverse"]
