"""Model folders and checkpoints."""
