"""Paddle's legacy spellings: aliases only."""

from oars.base import core, dygraph, framework
from oars.engine.core.places import CPUPlace, CUDAPlace
from oars.static import (
    Executor,
    Program,
    default_main_program,
    default_startup_program,
    program_guard,
)
