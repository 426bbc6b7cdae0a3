"""Random numbers, and the generator that they come from."""
