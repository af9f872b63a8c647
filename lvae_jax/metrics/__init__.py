"""Scores of plain arrays and strings."""
