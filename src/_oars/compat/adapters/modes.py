"""Paddle's question whether a function is being converted to a program."""

from _oars.engine.runtime.program import current_exporter


def in_to_static_mode() -> bool:
    """True while a model is being saved. A compiled function's Python runs as it does eagerly."""
    return current_exporter() is not None
