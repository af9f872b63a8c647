"""For each kind of model: how its data is read, batched and validated."""
