"""Activations, convolutions, pooling and attention on sparse tensors, and their layers."""
