"""Layers as functions, for Programs: each makes its parameters as it is called."""
