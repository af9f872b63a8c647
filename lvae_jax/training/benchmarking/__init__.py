"""The throughput of a recipe on this machine."""
