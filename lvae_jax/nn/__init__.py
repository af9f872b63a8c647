"""Layers, backbones, distributions and sharding, from which the models are built."""
