"""Typed lambda terms, and the logical forms of a sentence that are written in them."""
