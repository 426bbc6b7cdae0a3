"""Graphs of primitives: tracing them, differentiating them and simplifying them."""
