"""Walking the tape, and keeping it right when tensors are written to."""
