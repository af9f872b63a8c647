"""Speed and memory. Run each from the checkout, as in `python -m benchmarks.load_memory`."""
