"""Quantization-aware training, and quantization after training."""
