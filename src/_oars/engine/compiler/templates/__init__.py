"""Kernels that are written out by hand, for work that is no nest of loops over elements."""

from _oars.engine.compiler.templates import (
    alignment,
    attention,
    concatenation,
    mixing,
    quantized,
    regions,
    scans,
    scatter,
    selection,
    streaming,
)
from _oars.engine.compiler.templates.base import Template as Template
from _oars.engine.compiler.templates.base import prepared as prepared
