"""Terms: named losses, each with its own schedule."""
