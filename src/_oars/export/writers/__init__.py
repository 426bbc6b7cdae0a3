"""The ops that are exported whole, since Paddle has an operator for each."""

from _oars.export.writers import (
    activations,
    arithmetic,
    detection,
    geometric,
    linalg,
    networks,
    norms,
    random,
    recurrent,
    searching,
    shaping,
    sparse,
)
from _oars.export.writers.table import WRITERS

__all__ = [  # the modules add their writers to the tables
    "WRITERS",
    "activations",
    "arithmetic",
    "detection",
    "geometric",
    "linalg",
    "networks",
    "norms",
    "random",
    "recurrent",
    "searching",
    "shaping",
    "sparse",
]
