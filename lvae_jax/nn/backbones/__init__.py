"""Pretrained networks: our own Flax transformer, and readers of Hugging Face folders."""
