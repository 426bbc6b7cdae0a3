"""Whole matrices of derivatives. Each row takes a backward pass, so it is computed when read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars.autograd.gradients import grad
from _oars.autograd.modes import enable_grad
from _oars.autograd.seeds import Tensors, as_list
from _oars.engine.core.tensor import Tensor
from _oars.ops.creation.filled import zeros, zeros_like
from _oars.ops.shaping.stack import stack


class Jacobian:
    """The derivatives of `ys` by `xs`. Index it for a tensor; `[:]` gives all of them."""

    def __init__(self, ys: Tensor, xs: Tensor, is_batched: bool = False) -> None:
        self._lead = lead = int(is_batched)
        if not {ys.ndim - lead, xs.ndim - lead} <= {0, 1} or ys.dims[:lead] != xs.dims[:lead]:
            wanted = "equally long batches of " * lead + "numbers or vectors"
            shapes = f"{list(ys.dims)} and {list(xs.dims)}"
            raise ValueError(f"jacobian: ys and xs must be {wanted}, got shapes {shapes}")
        self.shape: Any = [*ys.dims, *xs.dims[lead:]]
        self._ys, self._xs = ys, xs
        self._rows: dict[int | None, Tensor] = {}

    def _row(self, row: int | None) -> Tensor:
        if row not in self._rows:
            self._rows[row] = slope(self._ys if row is None else self._ys[..., row], self._xs)
        return self._rows[row]

    @enable_grad()
    def __getitem__(self, index: Any) -> Tensor:
        lead, ys, xs = self._lead, self._ys, self._xs
        if lead and len(self.shape) == 2 and isinstance(index, slice):
            # Paddle keeps the missing axis for this one form of index.
            return self[index, :].unsqueeze(1 if ys.ndim == 1 else 2)
        if ys.ndim == lead:
            return self._row(None)[index].clone()
        parts = list(index) if isinstance(index, tuple) else [index]
        rows = range(ys.dims[lead])
        if len(parts) > lead and all(type(part) in (int, slice) for part in parts):
            if isinstance(parts[lead], slice):
                rows, parts[lead] = rows[parts[lead]], slice(None)
            elif -len(rows) <= parts[lead] < len(rows):
                rows, parts[lead] = range(rows[parts[lead]], rows[parts[lead]] + 1), 0
        if not rows:
            return zeros([*xs.dims[:lead], 0, *xs.dims[lead:]], xs.dtype)[tuple(parts)]
        return stack([self._row(row) for row in rows], lead)[tuple(parts)]

    def _whole(self) -> Tensor:
        return self[...]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole(), name)


def _operator(name: str) -> Callable[[Jacobian, Any], Any]:
    def method(self: Jacobian, other: Any) -> Any:
        return getattr(self._whole(), name)(
            other._whole() if isinstance(other, Jacobian) else other
        )

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    setattr(Jacobian, f"__{_name}__", _operator(f"__{_name}__"))
    setattr(Jacobian, f"__r{_name}__", _operator(f"__r{_name}__"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Jacobian, f"__{_name}__", _operator(f"__{_name}__"))


def slope(y: Tensor, x: Tensor) -> Tensor:
    (found,) = grad(y, x, create_graph=True, allow_unused=True)
    return zeros_like(x) if found is None else found


def _each(function: Callable[[Tensor], Any], tensors: Tensors, caller: str, what: str) -> Any:
    found = tuple(function(x) for x in as_list(tensors, caller, what))
    return found[0] if isinstance(tensors, Tensor) else found


def _is_batched(batch_axis: int | None, caller: str) -> bool:
    if batch_axis not in (None, 0):
        raise ValueError(f"{caller}: batch_axis must be None or 0, got {batch_axis}")
    return batch_axis is not None


def jacobian(ys: Tensors, xs: Tensors, batch_axis: int | None = None) -> Any:
    """A matrix with a row for each element of `ys` and a column for each of `xs`, which are numbers
    or vectors. Index it for a tensor.

    A list for `ys` or `xs` gives a tuple, and lists for both a tuple of tuples.

    Args:
        batch_axis: 0 gives a matrix for each sample, and samples must not depend on each other.

    >>> x = oars.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> oars.autograd.jacobian(x * x, x)[:].tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    is_batched = _is_batched(batch_axis, "jacobian")

    def by_each_x(y: Tensor) -> Any:
        return _each(lambda x: Jacobian(y, x, is_batched), xs, "jacobian", "xs")

    return _each(by_each_x, ys, "jacobian", "ys")


def hessian(ys: Tensor, xs: Tensors, batch_axis: int | None = None) -> Any:
    """The `jacobian` of the gradient of `ys` by `xs`. `ys` has one element, or with `batch_axis` 0
    one for each sample.

    >>> x = oars.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> oars.autograd.hessian(x[0] * x[1] ** 2, x)[:].tolist()
    [[0.0, 4.0], [4.0, 2.0]]
    """
    lead = int(_is_batched(batch_axis, "hessian"))
    if not isinstance(ys, Tensor) or ys.ndim < lead or set(ys.dims[lead:]) - {1}:
        found = f"shape {list(ys.dims)}" if isinstance(ys, Tensor) else type(ys).__name__
        raise ValueError(f"hessian: ys must have one element{' per sample' * lead}, got {found}")
    return jacobian(_each(lambda x: slope(ys, x), xs, "hessian", "xs"), xs, batch_axis)
