"""New tensors: from data, filled with a value, or a range."""
