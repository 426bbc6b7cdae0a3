"""Paddle's fleet, for plain data parallelism."""
