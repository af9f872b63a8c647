"""Bottlenecks: features to a posterior, with its prior."""
