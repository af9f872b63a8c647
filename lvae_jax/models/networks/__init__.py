"""The networks that recipes describe, each a Flax module made of shared parts."""
