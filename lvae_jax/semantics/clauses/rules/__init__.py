"""One function for each construction. It returns a `Rewrite`, or None if it does not apply."""
