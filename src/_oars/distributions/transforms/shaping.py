"""Transforms that regroup the axes of events."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from _oars import ops
from _oars.distributions import variables
from _oars.distributions.arguments import expanded, expect
from _oars.distributions.transforms.base import Transform, Type, as_transforms
from _oars.engine.core.shapes import Shape, surely_differ
from _oars.engine.core.tensor import Tensor


class IndependentTransform(Transform):
    """The transform `base`, with `reinterpreted_batch_rank` more axes in each event.

    Its log determinant is summed over those axes.

    >>> whole = IndependentTransform(oars.distribution.ExpTransform(), 1)
    >>> whole.forward_log_det_jacobian(oars.ones([2, 3])).tolist()
    [3.0, 3.0]
    """

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        self._base = expect(base, Transform, "IndependentTransform: base")
        self._reinterpreted_batch_rank = rank = reinterpreted_batch_rank
        if rank < 1:
            raise ValueError(
                f"IndependentTransform: reinterpreted_batch_rank must be positive, got {rank}"
            )
        self._domain = variables.Independent(base._domain, rank)
        self._codomain = variables.Independent(base._codomain, rank)

    def _is_injective(self) -> bool:  # type: ignore[override]
        return self._base._is_injective()

    def _forward(self, x: Tensor) -> Tensor:
        return self._base.forward(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._base._log_det_over(x, self._domain.event_rank)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._base.inverse_shape(shape)


def _with_event(shape: Sequence[int], old: Shape, new: Shape) -> Shape:
    kept = len(shape) - len(old)
    if surely_differ(tuple(shape[kept:]), old):
        raise ValueError(f"ReshapeTransform: shape {list(shape)} does not end in {list(old)}")
    return (*shape[:kept], *new)


class ReshapeTransform(Transform):
    """Gives each event of shape `in_event_shape` the shape `out_event_shape`.

    >>> ReshapeTransform([2, 3], [6]).forward_shape([5, 2, 3])
    (5, 6)
    """

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        shapes = f"{in_event_shape} and {out_event_shape}"
        if not (isinstance(in_event_shape, Sequence) and isinstance(out_event_shape, Sequence)):
            raise TypeError(f"ReshapeTransform: the shapes must be lists of sizes, got {shapes}")
        if math.prod(in_event_shape) != math.prod(out_event_shape):
            raise ValueError(f"ReshapeTransform: {shapes} have different counts of elements")
        self._in_event_shape, self._out_event_shape = tuple(in_event_shape), tuple(out_event_shape)
        self._domain = variables.Independent(variables.real, len(in_event_shape))
        self._codomain = variables.Independent(variables.real, len(out_event_shape))

    @property
    def in_event_shape(self) -> Shape:
        return self._in_event_shape

    @property
    def out_event_shape(self) -> Shape:
        return self._out_event_shape

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape([*x.dims[: x.ndim - self._domain.event_rank], *self._out_event_shape])

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape([*y.dims[: y.ndim - self._codomain.event_rank], *self._in_event_shape])

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.zeros(x.dims[: x.ndim - self._domain.event_rank], x.dtype)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _with_event(shape, self._in_event_shape, self._out_event_shape)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _with_event(shape, self._out_event_shape, self._in_event_shape)


class StackTransform(Transform):
    """One of `transforms` for each slice along `axis`.

    >>> from oars.distribution import AbsTransform, ExpTransform
    >>> StackTransform([AbsTransform(), ExpTransform()])(oars.to_tensor([-2.0, 0.0])).tolist()
    [2.0, 1.0]
    """

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        self._transforms = as_transforms("StackTransform", transforms)
        self._axis = expect(axis, int, "StackTransform: axis")
        if not transforms:
            raise TypeError("StackTransform: transforms must hold at least one Transform")
        self._domain = variables.Stack([each._domain for each in transforms], axis)
        self._codomain = variables.Stack([each._codomain for each in transforms], axis)

    @property
    def transforms(self) -> Sequence[Transform]:
        return self._transforms

    @property
    def axis(self) -> int:
        return self._axis

    def _is_injective(self) -> bool:  # type: ignore[override]
        return all(each._is_injective() for each in self._transforms)

    def _forward(self, x: Tensor) -> Tensor:
        return ops.stack(self._on_slices(x, lambda each, part: each.forward(part)), self._axis)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.stack(self._on_slices(y, lambda each, part: each.inverse(part)), self._axis)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        rank = max(each._domain.event_rank for each in self._transforms)

        def log_det(each: Transform, part: Tensor) -> Tensor:
            return expanded(each._log_det_over(part, rank), part.dims[: part.ndim - rank])

        parts = self._on_slices(x, log_det)
        is_in_event = self._domain.event_rank > rank
        return ops.add_n(parts) if is_in_event else ops.stack(parts, self._axis % x.ndim)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._stacked_shape(shape, self._transforms[0].forward_shape)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._stacked_shape(shape, self._transforms[0].inverse_shape)

    def _stacked_shape(self, shape: Sequence[int], of_slice: Callable[..., Any]) -> Sequence[int]:
        if not -len(shape) <= self._axis < len(shape):
            return shape
        sizes = list(shape)
        count = sizes.pop(self._axis)
        sizes = list(of_slice(sizes))
        sizes.insert(self._axis % (len(sizes) + 1), count)
        return sizes if isinstance(shape, list) else tuple(sizes)

    def _on_slices(self, x: Tensor, apply: Callable[[Transform, Tensor], Tensor]) -> list[Tensor]:
        axis, count = self._axis, len(self._transforms)
        if not -x.ndim <= axis < x.ndim or surely_differ((x.dims[axis],), (count,)):
            raise ValueError(
                f"StackTransform: axis {axis} must have size {count}, got shape {list(x.dims)}"
            )
        return list(map(apply, self._transforms, ops.unstack(x, axis, count)))
