"""From integer labels to vectors: embeddings, one-hot rows and masks."""

from __future__ import annotations

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known, switched
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import assign_to
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_int, as_working, require, truncated, without_gradient
from _oars.ops.indexing.gather import as_index
from _oars.ops.linalg.norms import p_norm
from _oars.ops.nn.activation import working_floats
from _oars.ops.nn.channels import per_channel

__all__ = ["embedding", "embedding_renorm_", "label_smooth", "one_hot", "sequence_mask"]


def _column(x: Tensor) -> Tensor:
    return prims.reshape(x, dims=(*x.dims, 1))


def padding_row(padding_idx: int | None, rows: int) -> int:
    """The id that gives zeros. With no padding it is -1, as in Paddle."""
    if padding_idx is None:
        return -1
    padding_idx = as_int(padding_idx, "padding_idx")
    if padding_idx < -rows or padding_idx >= rows:
        raise ValueError(f"padding_idx must be from {-rows} to {rows - 1}, got {padding_idx}")
    return padding_idx + rows if padding_idx < 0 else padding_idx


@op(public=False)
def embedding_renorm_(x: Tensor, weight: Tensor, max_norm: float, norm_type: float = 2.0) -> Tensor:
    """Shrinks some rows of a table in place, so that none is too long, and returns the table.

    Args:
        x: The indices of those rows, in any shape.
        weight: The table, as `[rows, features]`.
        max_norm: The greatest norm that a row may keep.
        norm_type: The order p of that norm.

    >>> weight = oars.to_tensor([[4.0], [4.0]])
    >>> oars.nn.functional.embedding_renorm_(oars.to_tensor([1]), weight, 2.0).tolist()
    [[4.0], [2.0]]
    """
    with switched(grad_enabled=False):
        ids = prims.flattened(as_index(x))
        rows = working_floats(prims.gather(weight, ids))
        norms = p_norm(rows, norm_type, (1,))
        rows = rows * prims.select(norms > max_norm, max_norm / norms, 1)
        return assign_to(weight, prims.scatter(weight, prims.cast(rows, weight.dtype), ids))


def _looked_up(weight: Tensor, ids: Tensor, padded: Tensor, by_frequency: bool) -> Tensor:
    rows = prims.gather(weight, ids)
    if by_frequency:
        real = prims.cast(~padded, dtypes.int64)
        counts = prims.scatter_add(prims.filled(Spec(weight.dims[:1], real.dtype), 0), real, ids)
        count = prims.cast(_column(prims.gather(counts, ids)), (working := as_working(rows)).dtype)
        # The difference is 0, and only carries the gradient.
        carrier = prims.select(prims.is_finite(working), working - prims.detach(working), 0)
        rows = prims.detach(rows) + prims.cast(
            carrier / prims.select(count == 0, 1, count), rows.dtype
        )
    return prims.select(_column(padded), 0, rows)


@op(public=False)
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """Looks up rows of a table. The result is `[*x.shape, features]`.

    Args:
        x: The rows' indices, in any shape.
        weight: The table, as `[rows, features]`.
        padding_idx: An index that gives zeros, and whose row gets no gradient. A negative one
            counts from the end.
        max_norm: If given, each row that is looked up is first shrunk in place to at most this
            norm.
        norm_type: The order p of that norm.
        sparse: Whether the table's gradient holds only the rows that were looked up.
        scale_grad_by_freq: Whether to divide a row's gradient by how often the call names it.

    >>> oars.nn.functional.embedding(oars.to_tensor([1, 0]), oars.ones([2, 1]), 0).tolist()
    [[1.0], [0.0]]
    """
    if weight.ndim != 2:
        raise ValueError(f"weight must have 2 dimensions, got shape {list(weight.dims)}")
    ids, rows = as_index(x), weight.dims[0]
    padded = ids == padding_row(padding_idx, rows)
    ids = prims.bounded(
        ids if padding_idx is not None else prims.select(padded, 0, ids), limit=rows
    )
    if max_norm:
        embedding_renorm_(ids, weight, max_norm, norm_type)
    if sparse and sizes_are_known():
        weight = prims.by_rows(weight)
    return _looked_up(weight, ids, padded, scale_grad_by_freq)


def _as_count(value: IntLike, what: str) -> int:
    return as_int(truncated(value.item() if isinstance(value, np.ndarray) else value), what)


def _largest(x: Tensor, if_empty: int) -> int:
    if 0 in x.dims:
        return if_empty
    return as_int(prims.reduce_max(x, axes=tuple(range(x.ndim)), share=False))


@op(public=False)
def one_hot(x: Tensor, num_classes: IntLike = -1, name: str | None = None) -> Tensor:
    """A new last axis, in float32, with 1 at each label in `x` and 0 elsewhere.

    Args:
        num_classes: The size of that axis. With -1 it just fits the largest label.

    >>> oars.nn.functional.one_hot(oars.to_tensor([2, 0])).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    labels, count = as_index(x), _as_count(num_classes, "num_classes")
    if count < -1:
        raise ValueError(f"num_classes must be -1 or a count, got {count}")
    if count == -1:
        count = _largest(labels, if_empty=-1) + 1
    labels = prims.bounded(labels, limit=count)
    return prims.cast(_column(labels) == prims.iota(size=count), dtypes.float32)


@op(public=False)
def sequence_mask(
    x: Tensor, maxlen: IntLike | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """For each length in `x`, that many ones and then zeros, along a new last axis.

    Args:
        maxlen: The size of that axis; by default the greatest length.
        dtype: The result's.

    >>> oars.nn.functional.sequence_mask(oars.to_tensor([1, 3])).tolist()
    [[1, 0, 0], [1, 1, 1]]
    """
    lengths = prims.cast(
        x, dtypes.int64 if require(x, dtypes.REALS).dtype.is_integer else x.dtype.wide
    )
    size = -1 if maxlen is None else _as_count(maxlen, "maxlen")
    if size < 0:
        size = _largest(prims.relu(prims.cast(lengths, dtypes.int64)), if_empty=0)
    inside = prims.cast(prims.iota(size=size), lengths.dtype) < _column(lengths)
    return prims.cast(inside, as_dtype(dtype))


@op(public=False)
def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """`(1 - epsilon) * label + epsilon * prior_dist`.

    Args:
        label: One-hot rows or distributions, with the classes on the last axis.
        prior_dist: A probability for each class; by default all are equal.
        epsilon: The prior's share, from 0 to 1.

    >>> oars.nn.functional.label_smooth(oars.to_tensor([0.0, 1.0]), epsilon=0.5).tolist()
    [0.25, 0.75]
    """
    if not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must be in [0, 1], got {epsilon}")
    if not label.ndim:
        raise ValueError("label must have an axis of classes, got shape []")
    working, classes, epsilon = working_floats(label), label.dims[-1], without_gradient(epsilon)
    if prior_dist is None:
        prior = 1 / prims.constant(classes, working.dtype)
    else:
        prior = per_channel(without_gradient(prior_dist), working, label.ndim - 1, "prior_dist")
    return prims.cast(working * (1 - epsilon) + prior * epsilon, label.dtype)
