"""Sums of products over labelled axes: `einsum` and `tensordot`, reduced to matrix products."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, surely
from _oars.engine.core.promotion import promote
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, as_int, as_ints, drop_axes, tensor_list
from _oars.ops.shaping.diagonals import diagonal

Labels: TypeAlias = tuple[str | int, ...]  # an int counts the axes of an ellipsis from its end
_TERM = re.compile(r"([a-z]*)(\.\.\.)?([a-z]*)")


class _Term(NamedTuple):
    tensor: Tensor
    labels: Labels

    def sizes(self, labels: Labels) -> tuple[int, ...]:
        return tuple(self.tensor.dims[self.labels.index(label)] for label in labels)

    def arranged(self, labels: Labels) -> Tensor:
        perm = tuple(self.labels.index(label) for label in labels)
        return self.tensor if labels == self.labels else prims.transpose(self.tensor, perm=perm)

    def shaped(self, labels: Labels, dims: tuple[int, ...]) -> Tensor:
        return prims.reshape(self.arranged(labels), dims=dims)

    def summed_to(self, kept: set) -> _Term:
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in kept)
        if not axes:
            return self
        total = drop_axes(prims.reduce_sum(self.tensor, axes=axes), axes)
        return _Term(total, tuple(label for label in self.labels if label in kept))


def _split(text: str) -> tuple[str, str | None, str]:
    match = _TERM.fullmatch(text)
    if match is None:
        raise AssertionError(f"{text!r} must be letters, with at most one '...'")
    return match[1], match[2], match[3]


@functools.lru_cache(1024)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    """The labels of each operand, and those of the result."""
    left, arrow, right = "".join(equation.lower().split()).partition("->")
    texts, inputs, widest = left.split(","), [], 0
    if len(texts) != len(ranks):
        raise AssertionError(f"{equation!r} names {len(texts)} operands, but got {len(ranks)}")
    for text, rank in zip(texts, ranks):
        before, dots, after = _split(text)
        spare = rank - len(before + after)
        if spare < 0 or (spare and not dots):
            raise AssertionError(f"{text!r} does not label a tensor of {rank} dimensions")
        inputs.append((*before, *range(-spare, 0), *after))
        widest = max(widest, spare)
    once = "".join(sorted(each for each in left if each.isalpha() and left.count(each) == 1))
    before, dots, after = _split(right if arrow else f"...{once}")
    if strangers := set(before + after) - set(left):
        raise ValueError(f"the result's label {min(strangers)!r} is in no operand of {equation!r}")
    return inputs, (*before, *range(-widest if dots else 0, 0), *after)


def _sizes(terms: list[_Term]) -> dict[str | int, int]:
    sizes: dict[str | int, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor.dims):
            known = sizes.get(label, 1)
            if is_known(size, known) and size != known and size != 1 and known != 1:
                shapes = " and ".join(str(list(each.tensor.dims)) for each in terms)
                axis = f"label {label!r}" if isinstance(label, str) else "an axis"
                raise ValueError(f"{axis} has sizes {known} and {size}, in shapes {shapes}")
            (sizes[label],) = broadcast_shapes((known,), (size,))
    return sizes


def _simplified(term: _Term, sizes: dict[str | int, int]) -> _Term:
    """Without axes that only broadcast, and with the diagonal of those that share a label."""
    x, labels = term
    kept = [
        a for a, each in enumerate(labels) if surely(sizes[each] == 1) or not surely(x.dims[a] == 1)
    ]
    if len(kept) < x.ndim:
        x = prims.reshape(x, dims=tuple(x.dims[axis] for axis in kept))
        labels = tuple(labels[axis] for axis in kept)
    if not is_known(*x.dims):  # an unknown size may be 1 too
        x = prims.broadcast(x, dims=tuple(sizes[label] for label in labels))
    while repeated := [label for label in labels if labels.count(label) > 1]:
        pair = [axis for axis, label in enumerate(labels) if label == repeated[0]][:2]
        x = diagonal(x, 0, pair[0], pair[1])
        labels = (*(label for axis, label in enumerate(labels) if axis not in pair), repeated[0])
    return _Term(x, labels)


def _multiplied(x: _Term, y: _Term, kept: set) -> _Term:
    """One product, summed over the labels that both have and that are not `kept`."""
    batch = tuple(label for label in x.labels if label in y.labels and label in kept)
    inner = tuple(label for label in x.labels if label in y.labels and label not in kept)
    rows = tuple(label for label in x.labels if label not in y.labels)
    columns = tuple(label for label in y.labels if label not in x.labels)
    stack, count = x.sizes(batch), math.prod(x.sizes(inner))
    left = x.shaped(batch + rows + inner, (*stack, math.prod(x.sizes(rows)), count))
    right = y.shaped(batch + inner + columns, (*stack, count, math.prod(y.sizes(columns))))
    product = prims.matmul(left, right) if inner else prims.multiply(left, right)
    dims = stack + x.sizes(rows) + y.sizes(columns)
    return _Term(prims.reshape.apply(product, {"dims": dims}, True), batch + rows + columns)


def _needed(terms: list[_Term], output: Labels, *leaving: int) -> set:
    return set(output).union(*[term.labels for n, term in enumerate(terms) if n not in leaving])


def _next_pair(terms: list[_Term], output: Labels, sizes: dict) -> tuple[int, ...]:
    """Greedily: a pair that shares a label, if any does, and of those the smallest result."""

    def cost(pair: tuple[int, ...]) -> tuple[bool, int]:
        first, second = (set(terms[n].labels) for n in pair)
        result = (first | second) & _needed(terms, output, *pair)
        known = [sizes[label] for label in result if is_known(sizes[label])]
        return first.isdisjoint(second), math.prod(known)

    return min(itertools.combinations(range(len(terms)), 2), key=cost) if terms[2:] else (0, 1)


def _on_diagonals(x: Tensor, output: Labels, sizes: dict) -> Tensor:
    """`x` spread over an `output` that repeats labels, with zeros off the diagonals."""
    dims = tuple(sizes[label] for label in output)
    firsts = [output.index(label) for label in output]
    x = prims.reshape(x, dims=tuple(n if firsts[a] == a else 1 for a, n in enumerate(dims)))
    for axis, first in enumerate(firsts):
        if first != axis:
            x = prims.select(prims.positions(dims, axis) == prims.positions(dims, first), x, 0)
    return x


def contract(tensors: Sequence[Tensor], inputs: Sequence[Labels], output: Labels) -> Tensor:
    """A new tensor: the product of `tensors`, summed over each label that `output` lacks."""
    dtype, rank = tensors[0].dtype, tensors[0].ndim
    for x in tensors[1:]:
        if x.dtype.is_inexact or not dtype.is_inexact:  # else it is converted, as in `matmul`
            dtype = promote(dtype, rank, x.dtype, x.ndim)
        rank = max(rank, x.ndim)
    working = dtypes.float32 if dtype.is_half else dtype
    terms = [_Term(prims.cast(x, working), labels) for x, labels in zip(tensors, inputs)]
    sizes = _sizes(terms)
    terms = [_simplified(term, sizes) for term in terms]
    terms = [term.summed_to(_needed(terms, output, n)) for n, term in enumerate(terms)]
    while len(terms) > 1:
        first, second = _next_pair(terms, output, sizes)
        terms[first] = _multiplied(
            terms[first], terms[second], _needed(terms, output, first, second)
        )
        del terms[second]
    distinct = tuple(dict.fromkeys(output))
    result = terms[0].arranged(distinct)
    if distinct != output:
        result = _on_diagonals(result, output, sizes)
    elif len(tensors) == 1 or distinct != terms[0].labels:
        result = prims.copy(result)
    return prims.cast(result, dtype)


@op()
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply `operands` whose axes are labelled with letters, and sum over the labels left out.

    `equation` has a term for each operand, and after `->` one for the result. The case of a letter
    does not matter, and `...` stands for any other axes. Without `->`, the result has those and
    then, in alphabetical order, the labels that occur once. A label that is repeated in one term
    means its diagonal, and an axis of size 1 broadcasts. Operands are multiplied in pairs, the
    smallest product first.

    >>> x = oars.to_tensor([[1, 2], [3, 4]])
    >>> oars.einsum("ij,jk->ik", x, x).tolist(), oars.einsum("ii", x).item()
    ([[7, 10], [15, 22]], 5)
    """
    if not isinstance(equation, str):
        raise TypeError(f"equation must be a string, got {type(equation).__name__}")
    is_listed = len(operands) == 1 and isinstance(operands[0], list | tuple)
    tensors = tensor_list(operands[0] if is_listed else operands, "operands")
    return contract(tensors, *_parse(equation, tuple(x.ndim for x in tensors)))


def _paired_axes(axes: Any, x_rank: int, y_rank: int) -> tuple[list[int], list[int]]:
    if isinstance(axes, Tensor | np.ndarray) and axes.ndim:
        values, half = as_ints(axes, "axes"), axes.shape[-1]
        axes = [values[:half], values[half:]] if axes.ndim > 1 else values
    if not isinstance(axes, list | tuple):
        count = as_int(axes, "axes")
        if count < 0:
            raise AssertionError(f"axes must not be negative, got {count}")
        if count > min(x_rank, y_rank):
            raise IndexError(f"cannot sum {count} axes of {x_rank} and {y_rank} dimensions")
        return list(range(x_rank - count, x_rank)), list(range(count))
    is_nested = len(axes) > 0 and isinstance(axes[0], list | tuple | range)
    first, second = (
        as_ints(each, "axes") for each in ([*axes, ()] if is_nested else [axes, ()])[:2]
    )
    first, second = first + second[len(first) :], second + first[len(second) :]
    return (
        [as_axis(axis, x_rank, n) for n, axis in enumerate(first)],
        [as_axis(axis, y_rank, n) for n, axis in enumerate(second)],
    )


@op(method=True, spellings={"a": "x", "b": "y", "dims": "axes"})
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum the product over pairs of axes. The result has the other axes of `x`, then those of `y`.

    `axes` is a count (the last of `x` and the first of `y`), a list for both, or a list for each,
    of which the shorter is continued from the longer.

    >>> oars.tensordot(oars.ones([2, 3, 4]), oars.ones([4, 2]), [[0, 2], [1, 0]]).tolist()
    [8.0, 8.0, 8.0]
    """
    x_axes, y_axes = _paired_axes(axes, x.ndim, y.ndim)
    if len(set(x_axes)) < len(x_axes) or len(set(y_axes)) < len(y_axes):
        raise ValueError(f"axes {x_axes} and {y_axes} name an axis twice")
    shared = dict(zip(y_axes, x_axes))
    x_labels, y_labels = tuple(range(x.ndim)), tuple(shared.get(a, ~a) for a in range(y.ndim))
    output = tuple(label for label in x_labels + y_labels if label not in x_axes)
    return contract([x, y], [x_labels, y_labels], output)
