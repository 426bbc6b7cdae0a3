"""Helpers that need no tensors: the version, flags, names and old-style readers."""
