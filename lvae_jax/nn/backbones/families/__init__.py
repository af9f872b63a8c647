"""For each Hugging Face `model_type`, its `Architecture` and its table of tensor names."""
