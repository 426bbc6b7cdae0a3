"""A ready-made training loop, with its callbacks, metrics and reports."""
