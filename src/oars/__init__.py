"""oars runs PaddlePaddle programs unchanged, on machine code that it generates through LLVM."""

from oars import autograd, base, device, linalg, static, tensor, version
from oars.alias import alias_as_paddle
from oars.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from oars.device import (
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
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
from oars.engine.core.places import CPUPlace, CUDAPlace
from oars.engine.core.tensor import Tensor
from oars.static.building import disable_static, enable_static, in_dynamic_mode
from oars.tensor import *
from oars.tensor.members import Size

__version__ = version.full_version
