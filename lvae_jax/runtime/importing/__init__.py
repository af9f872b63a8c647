"""Converts the models of other libraries."""
