"""Paddle's names for the parts of a Program."""

from oars.engine.runtime.program import Program, Value

__all__ = ["Program", "Value"]
