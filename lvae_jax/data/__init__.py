"""Examples, corpora, users' files and batching. Imports no JAX."""
