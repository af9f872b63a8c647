"""Terms that look at more than a pass's outputs, some with a network of their own."""
