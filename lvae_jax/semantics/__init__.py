"""Roles, trees, graphs and logical forms, in plain Python."""
