"""Gives raw sentences their layers of annotation."""
