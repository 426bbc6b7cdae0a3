"""Paddle's legacy spellings: aliases only."""

from oars.base import core, data_feeder, dygraph, framework
from oars.base import core as libpaddle
from oars.base.framework import in_dygraph_mode, in_dynamic_or_pir_mode, in_pir_mode
from oars.device import is_compiled_with_cuda, is_compiled_with_rocm, is_compiled_with_xpu
from oars.engine.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, CustomPlace, XPUPlace
from oars.lazy import names_from
from oars.static import (
    Executor,
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    gradients,
    program_guard,
)
from oars.static.building import disable_static as enable_dygraph
from oars.static.building import enable_static as disable_dygraph
from oars.utils import require_version, unique_name
from oars.utils.flags import get_flags, set_flags

__getattr__ = names_from(ParamAttr="oars.nn.parameter")
