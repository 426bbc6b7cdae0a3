"""Scatters that multiply, or keep an extreme, in a vector: `updates[i]` goes to `cells[i]`.

The cells are in range, and count from the front. For the extremes they may be rows.
"""

from collections.abc import Callable

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive, always
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import same


def _folding(function: np.ufunc) -> Callable[..., np.ndarray]:
    def reference(x: np.ndarray, updates: np.ndarray, cells: np.ndarray) -> np.ndarray:
        wide = dtypes.BY_NUMPY[x.dtype].wide.numpy
        result = x.astype(wide)
        function.at(result, cells, updates.astype(wide))
        return result.astype(x.dtype)

    return reference


_cell_order = Primitive(
    "cell_order", "cells", rule=same, reference=lambda cells: cells.argsort(kind="stable")
)


def _earlier_product(factors: Tensor, cells: Tensor) -> Tensor:
    """For each factor, the product of those before it in its run of equal cells, by doubling."""

    def behind(x: Tensor, distance: int) -> Tensor:
        in_run = prims.shifted(cells, 0, distance, fill=-1) == cells
        return prims.select(in_run, prims.shifted(x, 0, distance), 1)

    product, distance = behind(factors, 1), 1
    while distance < factors.dims[0]:
        product, distance = product * behind(product, distance), distance * 2
    return product


def _factor_gradient(g: Tensor, x: Tensor, updates: Tensor, cells: Tensor) -> Tensor:
    """The product of a cell's other factors, with no division, so zeros need no special case."""
    order = _cell_order(cells)
    factors, runs = prims.gather(updates, order), prims.gather(cells, order)
    later = _earlier_product(prims.reverse(factors, 0), prims.reverse(runs, 0))
    others = _earlier_product(factors, runs) * prims.reverse(later, 0)
    others = prims.scatter(prims.filled(updates, 0), others, order) * prims.gather(x, cells)
    return prims.gather(g, cells) * prims.conj(others)


scatter_product: Primitive = Primitive(
    "scatter_product",
    "x updates cells",
    rule=same,
    reference=_folding(np.multiply),
    succeeds=always,
    has_template=True,
    gradients=[
        lambda g, updates, cells: scatter_product(g, prims.conj(updates), cells),
        _factor_gradient,
        None,
    ],
)


def _tie_gradient(
    g: Tensor, x: Tensor, updates: Tensor, cells: Tensor, out: Tensor, position: int
) -> Tensor:
    """Those that tie for a cell's extreme share its gradient."""
    stayed = (x == out) | (x != x)
    won = (updates == prims.gather(out, cells)) | (updates != updates)
    wide = dtypes.float64
    ties = prims.scatter_add(prims.cast(stayed, wide), prims.cast(won, wide), cells)
    share = prims.cast(prims.cast(g, wide) / ties, g.dtype)
    if position == 0:
        return prims.select(stayed, share, 0)
    return prims.select(won, prims.gather(share, cells), 0)


scatter_max, scatter_min = (
    Primitive(
        name,
        "x updates cells",
        rule=same,
        reference=_folding(function),
        succeeds=always,
        has_template=True,
        gradients=[_tie_gradient, _tie_gradient, None],
    )
    for name, function in [("scatter_max", np.maximum), ("scatter_min", np.minimum)]
)
