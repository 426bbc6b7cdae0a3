"""The table of Paddle's operators, in both of its vocabularies."""

from _oars.export.operators import (
    activations,
    arithmetic,
    detection,
    fused,
    legacy_detection,
    losses,
    networks,
    norms,
    quantization,
    regions,
    resizing,
    shaping,
    unread,
    viterbi,
)
from _oars.export.operators.table import LEGACY, PIR, Row
