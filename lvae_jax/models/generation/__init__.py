"""Jitted decoding over any step function: greedy, sampling and beam search."""
