"""Examples, corpora, users' files and batching. Reading data imports no JAX."""
