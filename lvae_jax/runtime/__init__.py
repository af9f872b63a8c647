"""Trained models as users hold them: text in and text out, with storage and evaluation."""
