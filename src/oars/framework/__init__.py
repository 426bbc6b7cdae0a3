"""Paddle's internal spellings that programs have come to use: aliases only."""

from oars.autograd import grad, no_grad
from oars.base import core
from oars.base.framework import (
    Program,
    convert_np_dtype_to_dtype_,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    use_pir_api,
)
from oars.engine.core.dtypes import DType as dtype
from oars.engine.core.dtypes import get_default_dtype, set_default_dtype
from oars.engine.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, CustomPlace, XPUPlace
from oars.lazy import names_from
from oars.static.building import disable_static, enable_static, in_dynamic_mode
from oars.tensor.random_state import seed
from oars.utils.flags import disable_signal_handler, get_flags, set_flags

__getattr__ = names_from(
    **dict.fromkeys(("ParamAttr", "Parameter", "EagerParamBase"), "oars.nn.parameter")
)
