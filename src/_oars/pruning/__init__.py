"""Structured sparsity: in each group of a few weights, some are held at zero."""
