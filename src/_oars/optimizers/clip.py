"""Limits on gradients, for an optimizer's `grad_clip`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from _oars.engine.autograd.writes import overwrite
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.ops import where
from _oars.ops.arguments import as_scalar

__all__ = ["ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]

Pairs = Sequence[tuple[Tensor, Any]]


class ClipGradBase:
    """Takes and returns (parameter, gradient) pairs. A subclass may define `_dygraph_clip`."""

    limit_names: tuple[str, ...] = ()
    in_place = False

    @property
    def limits(self) -> list[float]:
        return [getattr(self, name) for name in self.limit_names]

    @staticmethod
    def clipped(grads: Sequence[Tensor], limits: Sequence[Any]) -> list[Tensor]:
        """A pure function, so an optimizer can fuse it. The limits are numbers or tensors."""
        raise NotImplementedError("a way of clipping must define clipped or _dygraph_clip")

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        chosen = [n for n, (param, _) in enumerate(pairs) if getattr(param, "need_clip", True)]
        for n, grad in zip(chosen, self.clipped([pairs[n][1] for n in chosen], self.limits)):
            param, original = pairs[n]
            if self.in_place and not is_recording():
                overwrite(original, grad.astype(original.dtype))
            else:
                pairs[n] = param, grad.astype(original.dtype)
        return pairs

    def __call__(self, params_grads: Pairs) -> Pairs:
        with switched(grad_enabled=False):
            return self._dygraph_clip(params_grads)

    def __str__(self) -> str:
        limits = ", ".join(f"{name}={getattr(self, name)}" for name in self.limit_names)
        return f"{type(self).__name__}({limits})"


GradientClipBase = ClipGradBase


def sum_of_squares(grad: Tensor) -> Tensor:
    """In float64, since the squares of exploding gradients overflow float32."""
    return grad.abs().astype(dtypes.float64).square().sum()


def global_scale(squares: float, limit: float) -> float:
    norm = math.sqrt(squares)
    return 1.0 if norm <= limit or not norm else limit / norm


def _scaled_to(grads: Sequence[Tensor], limit: Any) -> list[Tensor]:
    """The gradients, shrunk alike if their joint norm exceeds the limit."""
    if not grads:
        return []
    norm = functools.reduce(operator.add, map(sum_of_squares, grads)).sqrt()
    scale = where(norm <= limit, 1.0, limit / norm)
    return [grad * scale.astype(grad.dtype) for grad in grads]


def _between(grad: Tensor, *limits: Any) -> Tensor:
    """Unlike `clip`, it cannot raise, so its kernel may write over what it reads."""
    low, high = (as_scalar(each, grad.dtype) for each in limits)
    return where(grad < low, low, where(grad > high, high, grad))


class ClipGradByValue(ClipGradBase):
    """An optimizer's `grad_clip` that keeps each element between `min`, by default `-max`, and
    `max`.

    >>> w = oars.zeros([2])
    >>> oars.nn.ClipGradByValue(1.0)([(w, oars.to_tensor([-3.0, 0.5]))])[0][1].tolist()
    [-1.0, 0.5]
    """

    limit_names = ("min", "max")

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = float(max), float(-max if min is None else min)
        if self.min > self.max:
            raise AssertionError(f"ClipGradByValue: min {self.min} exceeds max {self.max}")

    @staticmethod
    def clipped(grads: Sequence[Tensor], limits: Sequence[Any]) -> list[Tensor]:
        return [_between(grad, *limits) for grad in grads]


class ClipGradByNorm(ClipGradBase):
    """Shrinks each gradient whose own norm exceeds `clip_norm`.

    >>> w = oars.zeros([2])
    >>> oars.nn.ClipGradByNorm(2.5)([(w, oars.to_tensor([3.0, 4.0]))])[0][1].tolist()
    [1.5, 2.0]
    """

    limit_names = ("clip_norm",)

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    @staticmethod
    def clipped(grads: Sequence[Tensor], limits: Sequence[Any]) -> list[Tensor]:
        return [_scaled_to([grad], *limits)[0] for grad in grads]


class ClipGradByGlobalNorm(ClipGradBase):
    """Shrinks all the gradients alike if, taken as one vector, their norm exceeds `clip_norm`.

    As in Paddle, it alone changes the gradients in place, so `.grad` shows the clipped values.

    Args:
        group_name: Only a label: an optimizer clips each of its groups by itself.
        auto_skip_clip: Changes nothing, since gradients within the limit keep their values.

    >>> pairs = [(oars.zeros([]), oars.to_tensor(g)) for g in (3.0, 4.0)]
    >>> [grad.item() for _, grad in oars.nn.ClipGradByGlobalNorm(2.5)(pairs)]
    [1.5, 2.0]
    """

    limit_names = ("clip_norm",)
    in_place = True

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm, self.group_name = float(clip_norm), group_name
        self.auto_skip_clip = auto_skip_clip

    @staticmethod
    def clipped(grads: Sequence[Tensor], limits: Sequence[Any]) -> list[Tensor]:
        return _scaled_to(grads, *limits)

    @staticmethod
    def scaled(grads: Sequence[Tensor], limits: Sequence[Any]) -> list[Tensor]:
        """The same, where the `global_scale` has been put in the limit's place."""
        return [grad * limits[0].astype(grad.dtype) for grad in grads]
