"""Paddle's module paths, and the adapters for its private names."""
