"""What a training step would need on a TPU pod, found by compiling it here."""
