"""The ways in which one function of tensors can be run, all of which must agree.

Each mode takes the function and its inputs as NumPy arrays, and returns a list of NumPy arrays.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.context import compile_from, switched
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.capture import Captured
from _oars.engine.runtime.program import Program
from _oars.engine.runtime.trees import leaves
from _oars.ops.creation.conversion import to_tensor
from _oars.programs.building import data, mode_guard, program_guard
from _oars.programs.executor import Executor
from _oars.testing.helpers import convert_uint16_to_float

Arrays: TypeAlias = Sequence[np.ndarray]
TensorFunction: TypeAlias = Callable[..., Any]

# Relative and absolute. uint16 stands for bfloat16.
TOLERANCES = {
    "float16": (2e-3, 1e-3),
    "uint16": (1.6e-2, 1e-2),
    "float32": (1e-5, 1e-6),
    "complex64": (1e-5, 1e-6),
    "float64": (1e-10, 1e-12),
    "complex128": (1e-10, 1e-12),
}


def jit(mode: str) -> AbstractContextManager[None]:
    """Act, in this thread, as if OARS_JIT were "0", "1" or "always"."""
    return switched(compile_from=compile_from(mode))


def results_of(function: TensorFunction, inputs: Sequence[Tensor]) -> list[Tensor]:
    return [leaf for leaf in leaves(function(*inputs)) if isinstance(leaf, Tensor)]


def eagerly(function: TensorFunction, arrays: Arrays, path: str = "0") -> list[np.ndarray]:
    with mode_guard(static=False), jit(path):
        return [x.numpy() for x in results_of(function, [to_tensor(each) for each in arrays])]


def compiled(function: TensorFunction, arrays: Arrays) -> list[np.ndarray]:
    return eagerly(function, arrays, "always")


def scattered(array: np.ndarray) -> Tensor:
    """The same values as a view: axes reversed in memory, with gaps, and starting late."""
    whole = to_tensor(np.stack([np.ones_like(array.T), array.T], axis=-1))
    return whole[..., 1].transpose(list(reversed(range(array.ndim))))


def on_strided_inputs(
    function: TensorFunction, arrays: Arrays, path: str = "0"
) -> list[np.ndarray]:
    with mode_guard(static=False), jit(path):
        return [x.numpy() for x in results_of(function, [scattered(each) for each in arrays])]


def statically(
    function: TensorFunction, arrays: Arrays, unknown: bool = False, path: str = "0"
) -> list[np.ndarray]:
    """Also checks that the shapes and dtypes which the Program promised are those that came."""
    program, feed = Program(), {f"input{n}": each for n, each in enumerate(arrays)}
    with mode_guard(static=True), program_guard(program, Program()), jit(path):
        inputs = [
            data(name, [-1 if unknown else size for size in each.shape], each.dtype)
            for name, each in feed.items()
        ]
        values = results_of(function, inputs)
        results = Executor().run(program, feed, values)
    for value, result in zip(values, results):
        fits = value.ndim == result.ndim and all(
            a in (-1, b) for a, b in zip(value.shape, result.shape)
        )
        if not fits or value.dtype is not dtypes.as_dtype(result.dtype):
            raise AssertionError(f"{value} came out as {result.dtype}{list(result.shape)}")
    return results


def decomposed(function: TensorFunction, arrays: Arrays) -> list[np.ndarray]:
    """Traced down to primitives, and run as one fused plan.

    A function whose shapes or control flow depend on its data runs primitive by primitive.
    """

    def planned(*inputs: Tensor) -> list[Tensor]:
        try:
            captured = Captured(lambda *stand_ins: results_of(function, stand_ins), inputs)
        except Untraceable:
            return results_of(function, inputs)
        return captured(inputs)

    return eagerly(planned, arrays, "always")


MODES: dict[str, Callable[[TensorFunction, Arrays], list[np.ndarray]]] = {
    "eager": eagerly,
    "static": statically,
    "compiled": compiled,
    "compiled static": lambda function, arrays: statically(function, arrays, path="always"),
    "strided": on_strided_inputs,
    "compiled strided": lambda function, arrays: on_strided_inputs(function, arrays, "always"),
}


def as_values(array: Any) -> np.ndarray:
    array = np.asarray(array)
    return convert_uint16_to_float(array) if array.dtype == np.uint16 else array


def assert_close(
    got: np.ndarray,
    want: Any,
    what: str = "the result",
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
) -> None:
    """Equal shapes and dtypes, and values that are equal, or close if they are floats."""
    want = np.asarray(want)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        found, wanted = (f"{each.dtype}{list(each.shape)}" for each in (got, want))
        raise AssertionError(f"{what} is {found}, but should be {wanted}")
    if got.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(got, want, what)
        return
    default = TOLERANCES[got.dtype.name]
    rtol, atol = (default[0] if rtol is None else rtol), (default[1] if atol is None else atol)
    np.testing.assert_allclose(widened(got), widened(want), rtol, atol, equal_nan, what)


def widened(array: Any) -> np.ndarray:
    """Floats in double precision; anything else as it is."""
    array = as_values(array)
    return array.astype({"f": np.float64, "c": np.complex128}.get(array.dtype.kind, array.dtype))
