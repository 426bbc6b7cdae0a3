"""The small functions that Paddle's operator tests import from `op_test`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.device.selection import get_all_custom_device_type, get_all_device_type
from _oars.engine.core import dtypes
from _oars.engine.core.places import CPU, Place, as_place


def get_places(string_format: bool = False) -> list[Any]:
    """The host, and the first device if there is any."""
    places = dict.fromkeys([CPU, get_device_place()])
    return [each.name if string_format else each for each in places]


def get_device_place(device_id: int = 0) -> Place:
    kinds = get_all_device_type()
    return as_place(f"{kinds[0]}:{device_id}") if kinds else CPU


def get_devices() -> list[str]:
    return [place.get_device_type() for place in get_places()]


def is_custom_device() -> bool:
    return bool(get_all_custom_device_type())


def convert_float_to_uint16(values: Any) -> np.ndarray:
    """The bit patterns of the nearest bfloat16 values."""
    return np.asarray(values, np.float32).astype(dtypes.bfloat16.numpy).view(np.uint16)


def convert_uint16_to_float(bits: Any) -> np.ndarray:
    return np.asarray(bits, np.uint16).view(dtypes.bfloat16.numpy).astype(np.float32)


def skip_check_grad_ci(reason: str) -> Callable[[type], type]:
    """Note why a test case need not check gradients. Any checks that it has still run."""
    if not isinstance(reason, str):
        raise AssertionError("skip_check_grad_ci: give the reason as a string")

    def mark(case: Any) -> type:
        case.no_need_check_grad = True
        return case

    return mark
