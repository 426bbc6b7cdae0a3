"""What runs: ops, Programs, and the plans that large or traced work is compiled into."""

import importlib

from _oars.engine.core import places
from _oars.engine.core.context import Context
from _oars.engine.core.devices import Device
from _oars.engine.runtime import forks
from _oars.engine.runtime.eager import EagerCompiler


def _cuda_device() -> type[Device] | None:
    try:
        importlib.import_module("cupy")
    except ImportError:
        return None
    from _oars.engine.devices.cuda.device import CudaDevice  # loads the compiler

    return CudaDevice


Context.compiler = EagerCompiler()
places.BUILT_IN["gpu"] = _cuda_device
