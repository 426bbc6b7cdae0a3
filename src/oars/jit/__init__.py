"""Compiling whole functions and layers."""

from oars.jit.api import enable_to_static, ignore_module, not_to_static, to_static
from oars.jit.report import explain
from oars.lazy import names_from

__all__ = ["enable_to_static", "explain", "ignore_module", "not_to_static", "to_static"]

__getattr__ = names_from(**dict.fromkeys(("TranslatedLayer", "load", "save"), "oars.jit.saving"))
