"""Questions asked of any `Codec`."""

from lvae_jax.probes.interpolation import Interpolation, interpolate

__all__ = ["Interpolation", "interpolate"]
