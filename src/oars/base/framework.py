"""Aliases for the mode queries and for Programs."""

from oars.device import get_default_place as _current_expected_place
from oars.engine.core.dtypes import as_dtype as convert_np_dtype_to_dtype_
from oars.engine.runtime.program import is_recording as in_pir_mode
from oars.lazy import names_from
from oars.static import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)
from oars.static.building import in_dynamic_mode as in_dygraph_mode
from oars.utils import unique_name
from oars.utils.flags import get_flags, set_flags


def use_pir_api() -> bool:
    """True: static mode is that of Paddle 3, and never the older one."""
    return True


in_dynamic_or_pir_mode = use_pir_api

__getattr__ = names_from(Parameter="oars.nn.parameter", EagerParamBase="oars.nn.parameter")
