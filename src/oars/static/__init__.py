"""Static mode: build a Program first, and run it afterwards."""

from oars.engine.runtime.program import Program
from oars.engine.runtime.program import Value as Variable
from oars.lazy import names_from
from oars.static import nn
from oars.static.building import (
    data,
    default_main_program,
    default_startup_program,
    program_guard,
)
from oars.static.derivatives import append_backward, gradients
from oars.static.executor import Executor
from oars.static.input_spec import InputSpec

__all__ = [
    "Executor",
    "InputSpec",
    "Program",
    "Variable",
    "append_backward",
    "data",
    "default_main_program",
    "default_startup_program",
    "gradients",
    "program_guard",
]

__getattr__ = names_from(
    create_parameter="oars.nn.parameter",
    load_inference_model="oars.static.saving",
    save_inference_model="oars.static.saving",
)
