"""Views that no reshape or slice can give: diagonals, sliding windows, and other dtypes."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from _oars.engine import prims
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec, View
from _oars.engine.core.shapes import Shape, dense_strides
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.views import ViewOrCopy


def _diagonal_strides(strides: Shape) -> Shape:
    return (*strides[:-2], strides[-2] + strides[-1])


def _put_diagonal(x: Tensor, value: Tensor) -> Tensor:
    square = x.dims[-2:]
    on_it = prims.positions(square, 0) == prims.positions(square, 1)
    return prims.where(on_it, prims.reshape(value, dims=(*value.dims, 1)), x)


diagonal = View(  # of the last two axes, which have one size
    "diagonal",
    rule=lambda x: Spec(x.dims[:-1], x.dtype),
    reference=lambda x: as_strided(x, x.shape[:-1], _diagonal_strides(x.strides)),
    gradient=lambda g, like: _put_diagonal(prims.filled(like, 0), g),
    layout=lambda old, strides: (_diagonal_strides(strides), 0),
    put_back=_put_diagonal,
)


def _sliding_dims(dims: Shape, size: int, step: int) -> Shape:
    return ((dims[0] - size) // step + 1, size, *dims[1:])


def _sliding_positions(length: int, size: int, step: int) -> Tensor:
    return sliding(prims.iota(size=length), size=size, step=step)


sliding: View = View(  # the first axis becomes two: which window, and where within it
    "sliding",
    rule=lambda x, size, step: Spec(_sliding_dims(x.dims, size, step), x.dtype),
    reference=lambda x, size, step: as_strided(
        x, _sliding_dims(x.shape, size, step), (step * x.strides[0], *x.strides)
    ),
    gradient=lambda g, like, size, step: prims.scatter_add(
        prims.filled(like, 0), g, _sliding_positions(like.dims[0], size, step)
    ),
    layout=lambda old, strides, size, step: ((step * strides[0], *strides), 0),
    put_back=lambda x, value, size, step: prims.scatter(
        x, value, _sliding_positions(x.dims[0], size, step)
    ),
)


def _retyped_dims(dims: Shape, source: DType, dtype: DType) -> Shape:
    if source.itemsize == dtype.itemsize:
        return dims
    return (*dims[:-1], dims[-1] * source.itemsize // dtype.itemsize)


def _retyped_layout(
    old: Shape, strides: Shape, source: DType, dtype: DType
) -> tuple[Shape, int] | None:
    if source.itemsize == dtype.itemsize:
        return strides, 0
    if 0 in old:
        return dense_strides(_retyped_dims(old, source, dtype)), 0
    in_bytes = [0 if n == 1 else step * source.itemsize for n, step in zip(old[:-1], strides)]
    if (old[-1] != 1 and strides[-1] != 1) or any(step % dtype.itemsize for step in in_bytes):
        return None
    return (*(step // dtype.itemsize for step in in_bytes), 1), 0


def _retyped_array(x: np.ndarray, source: DType, dtype: DType) -> np.ndarray:
    return x.view(dtype.numpy)


def _retyping(name: str, **rules: Any) -> View:
    """The same bytes as `dtype`. The last axis grows or shrinks to hold them."""
    return ViewOrCopy(
        name,
        rule=lambda x, source, dtype: Spec(_retyped_dims(x.dims, source, dtype), dtype),
        reference=_retyped_array,
        layout=_retyped_layout,
        **rules,
    )


regroup: View = _retyping(  # between complex numbers and pairs of reals
    "regroup",
    gradient=lambda g, source, dtype: regroup(g, source=dtype, dtype=source),
    put_back=lambda x, value, source, dtype: regroup(value, source=dtype, dtype=source),
)

reinterpret: View = _retyping(  # between any others; a bit pattern has no derivative
    "reinterpret",
    gradient=None,
    put_back=lambda x, value, source, dtype: prims.graft(
        reinterpret(value, source=dtype, dtype=source), x
    ),
)
