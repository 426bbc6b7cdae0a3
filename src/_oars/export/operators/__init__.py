"""The table of Paddle's operators, in both of its vocabularies."""

from _oars.export.operators import (
    activations,
    arithmetic,
    arrays,
    control,
    creation,
    detection,
    fused,
    geometric,
    indexing,
    legacy_detection,
    linalg,
    losses,
    networks,
    norms,
    quantization,
    reductions,
    regions,
    resizing,
    search,
    sequence_cells,
    sequence_steps,
    sequences,
    shaping,
    unread,
)
from _oars.export.operators.table import LEGACY, PIR, Row
