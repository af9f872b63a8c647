"""The step, the loop and its logs."""
