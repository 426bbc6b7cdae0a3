"""Aliases for the mode queries."""

from oars.engine.runtime.program import is_recording as in_pir_mode
from oars.static.building import in_dynamic_mode as in_dygraph_mode

__all__ = ["in_dygraph_mode", "in_pir_mode"]
