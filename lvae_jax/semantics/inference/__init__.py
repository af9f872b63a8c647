"""How a conclusion is made from two premises."""
