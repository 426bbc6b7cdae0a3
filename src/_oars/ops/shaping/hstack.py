"""Raising tensors to a least rank, and joining them in the usual directions once raised."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import tensor_list
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.shaping.concat import concat, of_one_dtype


def _raised(x: Tensor, rank: int) -> Tensor:
    """A vector becomes a row, and a matrix gains its third axis at the end."""
    if x.ndim >= rank:
        return x
    return prims.reshape(x, dims=(1,) * (min(rank, 2) - x.ndim) + x.dims + (1,) * (rank - 2))


def _at_least(inputs: Sequence[Any], rank: int) -> Any:
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple):
        (given,) = inputs
        if given and all(isinstance(each, Tensor) for each in given):
            inputs = given
    results = [_raised(as_tensor(each), rank) for each in inputs]
    return results[0] if len(results) == 1 else results


@op(method=True)
def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """A view of each input with one axis or more: a list of them, or the only one.

    >>> oars.atleast_1d(oars.to_tensor(3)).tolist()
    [3]
    """
    return _at_least(inputs, 1)


@op(method=True)
def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """As `atleast_1d`, with two axes or more. A vector becomes a row.

    >>> oars.atleast_2d(oars.to_tensor([1, 2])).tolist()
    [[1, 2]]
    """
    return _at_least(inputs, 2)


@op(method=True)
def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """As `atleast_2d`, and then a matrix gains a last axis.

    >>> oars.atleast_3d(oars.to_tensor([1, 2])).shape
    paddle.Size([1, 2, 1])
    """
    return _at_least(inputs, 3)


def _parts(x: Any, rank: int) -> list[Tensor]:
    if isinstance(x, Iterable):  # Paddle takes a tensor's rows, a generator, and arrays
        x = [as_tensor(each) if isinstance(each, np.ndarray) else each for each in x]
    return [_raised(part, rank) for part in tensor_list(x)]


@op()
def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the tensors in `x` along the second axis; vectors and scalars, end to end.

    >>> oars.hstack([oars.to_tensor([1, 2]), oars.to_tensor(3)]).tolist()
    [1, 2, 3]
    """
    parts = _parts(x, 1)
    return concat(parts, int(parts[0].ndim > 1))


@op(also="row_stack")
def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the tensors in `x` along the first axis, with vectors as rows.

    >>> oars.vstack([oars.to_tensor([1, 2]), oars.to_tensor([3, 4])]).tolist()
    [[1, 2], [3, 4]]
    """
    return concat(_parts(x, 2), 0)


@op()
def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the tensors in `x` along the third axis, after `atleast_3d`.

    >>> oars.dstack([oars.to_tensor([1, 2]), oars.to_tensor([3, 4])]).tolist()
    [[[1, 3], [2, 4]]]
    """
    return concat(_parts(x, 3), 2)


@op()
def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the tensors in `x` along the second axis, with vectors as columns.

    >>> oars.column_stack([oars.to_tensor([1, 2]), oars.to_tensor([3, 4])]).tolist()
    [[1, 3], [2, 4]]
    """
    return concat([part.unsqueeze(1) if part.ndim == 1 else part for part in _parts(x, 1)], 1)


@op(method=True)
def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """A matrix with `inputs` along its diagonal, and zeros elsewhere. Vectors count as rows.

    >>> oars.block_diag([oars.to_tensor([1, 2]), oars.to_tensor(3)]).tolist()
    [[1, 2, 0], [0, 0, 3]]
    """
    blocks = of_one_dtype(_parts(inputs, 2))
    if any(block.ndim > 2 for block in blocks):
        raise ValueError(f"a block may have 2 dimensions at most, got {[x.shape for x in blocks]}")
    edges = list(itertools.accumulate((block.dims[1] for block in blocks), initial=0))
    spans = zip(blocks, itertools.pairwise(edges))
    return concat([prims.pad(block, 1, left, edges[-1] - right) for block, (left, right) in spans])
