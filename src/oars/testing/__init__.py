"""Checks for your own ops. Under the alias this package is also importable as `op_test`."""

from oars.testing.gradients import check_gradients
from oars.testing.helpers import (
    convert_float_to_uint16,
    convert_uint16_to_float,
    get_device_place,
    get_devices,
    get_places,
    is_custom_device,
    skip_check_grad_ci,
)
from oars.testing.modes import MODES, assert_close, jit
from oars.testing.op_test import OpTest

__all__ = [
    "MODES",
    "OpTest",
    "assert_close",
    "check_gradients",
    "convert_float_to_uint16",
    "convert_uint16_to_float",
    "get_device_place",
    "get_devices",
    "get_places",
    "is_custom_device",
    "jit",
    "skip_check_grad_ci",
]
