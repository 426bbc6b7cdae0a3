"""Paddle's files."""
