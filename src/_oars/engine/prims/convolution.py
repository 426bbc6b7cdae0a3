"""Convolution over any number of spatial axes, and its two adjoints.

`x` is [batch, channels, *sizes], `w` is [filters, channels / groups, *kernel], and `y`, their
convolution or its gradient, is [batch, filters, *counts]. `padding` is a (before, after) pair of
non-negative sizes for each spatial axis, and `counts` is always what `convolve` would give.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dtypes import BY_NUMPY, float32, float64
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.prims.contraction import Contraction

Padding: TypeAlias = tuple[tuple[int, int], ...]
_COLUMNS_AT_ONCE = 1 << 21  # elements; copying all of a batch's windows could take gigabytes


def window_counts(
    sizes: Shape, kernel: Shape, strides: Shape, padding: Padding, dilations: Shape
) -> Shape:
    """How many windows fit along each axis."""
    return tuple(
        (before + size + after - dilation * (taps - 1) - 1) // stride + 1
        for size, taps, stride, (before, after), dilation in zip(
            sizes, kernel, strides, padding, dilations
        )
    )


def _framed(shape: Shape, padding: Padding, like: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zeros in the padded shape, and a view of the part that is not padding."""
    axes = list(zip(shape[2:], padding))
    frame = np.zeros((*shape[:2], *(size + sum(pair) for size, pair in axes)), like.dtype)
    return frame, frame[:, :, *(slice(before, before + size) for size, (before, _) in axes)]


def _windows(
    frame: np.ndarray, kernel: Shape, counts: Shape, strides: Shape, dilations: Shape
) -> np.ndarray:
    """A view of [channels, *kernel, batch, *counts]."""
    batch, channel, *steps = frame.strides
    taps, moves = ([a * b for a, b in zip(steps, each)] for each in (dilations, strides))
    shape = (frame.shape[1], *kernel, len(frame), *counts)
    return np.lib.stride_tricks.as_strided(frame, shape, (channel, *taps, batch, *moves))


def _padded(x: np.ndarray, padding: Padding) -> np.ndarray:
    if not any(map(any, padding)):
        return x
    frame, inside = _framed(x.shape, padding, x)
    inside[...] = x
    return frame


def _parts(x: Shape, kernel: Shape, counts: Shape) -> list[slice]:
    """The batch, a few samples at a time."""
    step = max(_COLUMNS_AT_ONCE // max(math.prod((x[1], *kernel, *counts)), 1), 1)
    return [slice(start, start + step) for start in range(0, x[0], step)]


def _matrices(array: np.ndarray, groups: int, row_axes: int = 1) -> np.ndarray:
    """A matrix for each group. Its rows come from the leading `row_axes`."""
    rows, columns = math.prod(array.shape[:row_axes]), math.prod(array.shape[row_axes:])
    return array.reshape(groups, rows // groups, columns)


def _is_depthwise(w: Shape, groups: int) -> bool:
    return groups > 1 and w[:2] == (groups, 1)


def _tap(w: np.ndarray, tap: Shape) -> np.ndarray:
    """One tap of each depthwise filter, shaped to scale [channels, batch, *counts]."""
    return w.T[tap[::-1]].reshape(-1, *[1] * (w.ndim - 1))


def _convolve(
    x: np.ndarray, w: np.ndarray, strides: Shape, padding: Padding, dilations: Shape, groups: int
) -> np.ndarray:
    kernel = w.shape[2:]
    counts = window_counts(x.shape[2:], kernel, strides, padding, dilations)
    y = np.zeros((len(x), len(w), *counts), x.dtype)
    for part in _parts(x.shape, kernel, counts):
        windows = _windows(_padded(x[part], padding), kernel, counts, strides, dilations)
        target = y[part].swapaxes(0, 1)
        if _is_depthwise(w.shape, groups):
            for tap in np.ndindex(kernel):
                target += windows[:, *tap] * _tap(w, tap)
        else:
            product = _matrices(w, groups) @ _matrices(windows, groups, w.ndim - 1)
            target[...] = product.reshape(target.shape)
    return y


def _convolve_input(
    y: np.ndarray,
    w: np.ndarray,
    dims: Shape,
    strides: Shape,
    padding: Padding,
    dilations: Shape,
    groups: int,
) -> np.ndarray:
    kernel, counts = w.shape[2:], y.shape[2:]
    frame, x = _framed((len(y), w.shape[1] * groups, *dims), padding, y)
    for part in _parts(x.shape, kernel, counts):
        windows = _windows(frame[part], kernel, counts, strides, dilations)
        source = y[part].swapaxes(0, 1)
        # Windows overlap, but no two elements of one tap do.
        if _is_depthwise(w.shape, groups):
            for tap in np.ndindex(kernel):
                windows[:, *tap] += source * _tap(w, tap)
        else:
            shares = (_matrices(w, groups).swapaxes(1, 2) @ _matrices(source, groups)).reshape(
                windows.shape
            )
            for tap in np.ndindex(kernel):
                windows[:, *tap] += shares[:, *tap]
    return x


def _convolve_weight(
    x: np.ndarray,
    y: np.ndarray,
    dims: Shape,
    strides: Shape,
    padding: Padding,
    dilations: Shape,
    groups: int,
) -> np.ndarray:
    w = np.zeros((y.shape[1], x.shape[1] // groups, *dims), x.dtype)
    for part in _parts(x.shape, dims, y.shape[2:]):
        windows = _windows(_padded(x[part], padding), dims, y.shape[2:], strides, dilations)
        rows = _matrices(y[part].swapaxes(0, 1), groups)
        w += (rows @ _matrices(windows, groups, w.ndim - 1).swapaxes(1, 2)).reshape(w.shape)
    return w


def _in_single_at_least(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(function)
    def reference(a: np.ndarray, b: np.ndarray, **params: Any) -> np.ndarray:
        if BY_NUMPY[a.dtype].is_half:
            return function(a.astype(np.float32), b.astype(np.float32), **params).astype(a.dtype)
        return function(a, b, **params)

    return reference


class _Convolution(Contraction):
    def lowering(self, inputs: Sequence[Any]) -> Callable[..., Any] | None:
        return self.lower if inputs[0].dtype in (float32, float64) else None

    def products(self, a: Any, b: Any, **params: Any) -> int:
        result = self.rule(a, b, **params)
        if self is convolve_input:  # counted from the result, since a plan pads `a`
            taps = math.prod(b.dims) // max(result.dims[1], 1)
            return math.prod(result.dims) * taps // math.prod(params["strides"])
        y, w = (result, b) if self is convolve else (b, result)
        return math.prod(y.dims) * math.prod(w.dims[1:])


def _convolved(x: Spec, w: Spec, groups: int, **geometry: Any) -> Spec:
    return Spec((x.dims[0], w.dims[0], *window_counts(x.dims[2:], w.dims[2:], **geometry)), x.dtype)


convolve: Primitive = _Convolution(  # as in all deep learning, the kernel is not flipped
    "convolve",
    "x w",
    rule=_convolved,
    reference=_in_single_at_least(_convolve),
    gradients=[
        lambda g, w, like, strides, padding, dilations, groups: convolve_input(
            g, prims.conj(w), dims=like.dims[2:], **_params(strides, padding, dilations, groups)
        ),
        lambda g, x, like, strides, padding, dilations, groups: convolve_weight(
            prims.conj(x), g, dims=like.dims[2:], **_params(strides, padding, dilations, groups)
        ),
    ],
)

convolve_input: Primitive = _Convolution(  # the gradient for x, and so the transposed convolution
    "convolve_input",
    "y w",
    rule=lambda y, w, dims, groups, **_: Spec((y.dims[0], w.dims[1] * groups, *dims), y.dtype),
    reference=_in_single_at_least(_convolve_input),
    gradients=[
        lambda g, w, strides, padding, dilations, groups: convolve(
            g, prims.conj(w), **_params(strides, padding, dilations, groups)
        ),
        lambda g, y, like, strides, padding, dilations, groups: convolve_weight(
            g, prims.conj(y), dims=like.dims[2:], **_params(strides, padding, dilations, groups)
        ),
    ],
)

convolve_weight: Primitive = _Convolution(  # the gradient for w
    "convolve_weight",
    "x y",
    rule=lambda x, y, dims, groups, **_: Spec((y.dims[1], x.dims[1] // groups, *dims), x.dtype),
    reference=_in_single_at_least(_convolve_weight),
    gradients=[
        lambda g, y, like, strides, padding, dilations, groups: convolve_input(
            prims.conj(y), g, dims=like.dims[2:], **_params(strides, padding, dilations, groups)
        ),
        lambda g, x, strides, padding, dilations, groups: convolve(
            prims.conj(x), g, **_params(strides, padding, dilations, groups)
        ),
    ],
)


def _params(strides: Shape, padding: Padding, dilations: Shape, groups: int) -> dict[str, Any]:
    return {"strides": strides, "padding": padding, "dilations": dilations, "groups": groups}
