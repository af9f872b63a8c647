"""The joined model: its config, its network, and the object that users hold."""
