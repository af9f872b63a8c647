"""The other libraries. These modules import nothing of lvae_jax, and may run without it."""
