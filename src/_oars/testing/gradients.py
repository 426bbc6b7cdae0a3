"""Checks gradients, of any order, against finite differences."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from _oars.autograd.gradients import grad
from _oars.autograd.static_gradients import gradients as static_gradients
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.ops.creation.filled import zeros_like
from _oars.testing.helpers import convert_float_to_uint16
from _oars.testing.modes import MODES, Arrays, TensorFunction, eagerly, results_of, widened

# The largest error, relative to the gradient's largest element. uint16 stands for bfloat16.
ALLOWED_ERROR = {"float16": 1e-2, "uint16": 4e-2, "float32": 1e-4, "complex64": 1e-4}
DOUBLE_ERROR = 1e-6
STEP = 1e-6


def is_differentiable(array: np.ndarray) -> bool:
    return array.dtype.kind in "fc" or array.dtype == np.uint16


def like(values: Any, model: np.ndarray) -> np.ndarray:
    """`values` in the dtype of `model`."""
    if model.dtype == np.uint16 and np.asarray(values).dtype != np.uint16:
        return convert_float_to_uint16(values)
    return np.asarray(values).astype(model.dtype)


def random_seeds(outputs: Arrays, salt: int = 0) -> list[np.ndarray]:
    """An upstream gradient for each float output. A complex one has both parts."""
    rng, seeds = np.random.default_rng([2024, salt]), []
    for output in filter(is_differentiable, outputs):
        real, imag = rng.uniform(0.5, 1.5, (2, *output.shape)) * rng.choice(
            [-1, 1], (2, *output.shape)
        )
        seeds.append(like(real + 1j * imag if output.dtype.kind == "c" else real, output))
    return seeds


def pulled_back(function: TensorFunction, count: int, positions: Sequence[int]) -> TensorFunction:
    """The function from `count` inputs and then the seeds, to those inputs' gradients."""

    def gradients(*tensors: Tensor) -> list[Tensor]:
        inputs, seeds = tensors[:count], tensors[count:]
        chosen = [inputs[position] for position in positions]
        for x in chosen:
            x.stop_gradient = False
        with switched(grad_enabled=True):
            outputs = [x for x in results_of(function, inputs) if x.dtype.is_inexact]
            if is_recording():
                found = static_gradients(outputs, chosen, seeds)
            else:
                found = grad(outputs, chosen, seeds, create_graph=True, allow_unused=True)
        return [zeros_like(x) if g is None else g for x, g in zip(chosen, found)]

    return gradients


def numeric_gradients(
    function: TensorFunction, arrays: Arrays, seeds: Arrays, positions: Sequence[int]
) -> list[np.ndarray]:
    """Central differences, in double precision. For complex x they give dL/dRe + i dL/dIm."""
    points, weights = [widened(each) for each in arrays], [widened(each) for each in seeds]

    def outputs_at(position: int, index: Any, change: complex) -> list[np.ndarray]:
        moved = [each.copy() if n == position else each for n, each in enumerate(points)]
        moved[position][index] += change
        return [widened(each) for each in eagerly(function, moved) if is_differentiable(each)]

    found = []
    for position in positions:
        point = points[position]
        found.append(np.zeros_like(point))
        for index in np.ndindex(point.shape):
            step = STEP * float(np.clip(abs(point[index]), 0.25, None))
            for direction in (1, 1j) if point.dtype.kind == "c" else (1,):
                sides = [outputs_at(position, index, s * step * direction) for s in (1, -1)]
                rise = sum(np.vdot(w, up - down).real for w, up, down in zip(weights, *sides))
                found[-1][index] += direction * rise / (2 * step)
    return found


def assert_gradient(
    got: np.ndarray, want: Any, x: np.ndarray, what: str, allowed: float | None = None
) -> None:
    if (got.shape, got.dtype) != (x.shape, x.dtype):
        found, wanted = (f"{each.dtype}{list(each.shape)}" for each in (got, x))
        raise AssertionError(f"{what} is {found}, but its input is {wanted}")
    allowed = allowed or ALLOWED_ERROR.get(x.dtype.name, DOUBLE_ERROR)
    want = np.broadcast_to(widened(want), x.shape)
    scale = max(np.abs(want[np.isfinite(want)]).max(initial=0), 1e-2)
    # Each element is held to its own size, with a floor for those that nearly cancel.
    floor = allowed * scale * (0.5 if x.dtype.itemsize == 2 else 0.1)
    np.testing.assert_allclose(widened(got), want, allowed, floor, err_msg=what)


def check_gradients(
    function: TensorFunction,
    arrays: Arrays,
    order: int = 1,
    *,
    positions: Sequence[int] | None = None,
    seeds: Arrays | None = None,
    expected: Arrays | None = None,
    allowed_error: float | None = None,
    modes: Mapping[str, Any] = MODES,
) -> None:
    """Raise AssertionError unless the gradients up to `order` are right in every mode.

    They are taken for the inputs at `positions` (by default all floats), from upstream `seeds`
    (by default random), and compared with `expected` (by default finite differences).

    >>> oars.testing.check_gradients(lambda x: x * oars.exp(x), [np.array([0.5, 1j])], order=2)
    """
    arrays = [np.asarray(each) for each in arrays]
    if positions is None:
        positions = [n for n, each in enumerate(arrays) if is_differentiable(each)]
    if seeds is None:
        seeds = random_seeds(eagerly(function, arrays), order)
    if expected is None:
        expected = numeric_gradients(function, arrays, seeds, positions)
    gradients = pulled_back(function, len(arrays), positions)
    for mode, run in modes.items():
        for position, got, want in zip(
            positions, run(gradients, [*arrays, *seeds]), expected, strict=True
        ):
            what = f"the gradient of input {position} ({mode})"
            assert_gradient(got, want, arrays[position], what, allowed_error)
    if order > 1:
        further = [*positions, *range(len(arrays), len(arrays) + len(seeds))]
        check_gradients(
            gradients,
            [*arrays, *seeds],
            order - 1,
            positions=further,
            allowed_error=allowed_error,
            modes=modes,
        )
