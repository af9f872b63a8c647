"""Layers and precision. Nothing here knows about latents or checkpoints."""
