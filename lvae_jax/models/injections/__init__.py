"""Injections: from a latent to `Steering`."""
