"""Models as arrays alone: configs, their parts, the networks and their pure functions."""
