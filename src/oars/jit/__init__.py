"""Compiling whole functions and layers."""

from oars.jit.api import enable_to_static, ignore_module, not_to_static, to_static
from oars.jit.report import explain

__all__ = ["enable_to_static", "explain", "ignore_module", "not_to_static", "to_static"]
