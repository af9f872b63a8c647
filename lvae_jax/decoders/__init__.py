"""Decoders: tokens and `Steering` to logits."""
