"""oars runs PaddlePaddle programs unchanged, on machine code that it generates through LLVM."""

import sys as _sys
from math import e, inf, nan, pi

from oars import (
    autograd,
    base,
    device,
    fft,
    framework,
    linalg,
    namespaces,
    pir,
    signal,
    static,
    tensor,
    utils,
    version,
)
from oars.alias import alias_as_paddle
from oars.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from oars.device import (
    device_guard,
    get_cudnn_version,
    get_default_device,
    get_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_default_device,
    set_device,
)
from oars.engine.core.dtypes import DType as dtype
from oars.engine.core.dtypes import (
    bfloat16,
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
)
from oars.engine.core.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    IPUPlace,
    XPUPinnedPlace,
    XPUPlace,
)
from oars.engine.core.tensor import EagerTensor as Tensor
from oars.lazy import __getattr__
from oars.static.building import disable_static, enable_static, in_dynamic_mode
from oars.tensor import *
from oars.tensor.members import Size
from oars.utils.flags import disable_signal_handler, get_flags, set_flags
from oars.utils.readers import batch

__version__, __git_commit__ = version.full_version, version.commit

newaxis = None
short, int, long = int16, int32, int64
half, float, double = float16, float32, float64
cfloat, cdouble = complex64, complex128

namespaces.install(_sys.modules[__name__])
