"""How variables vary together. Computed in double precision."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_inexact
from _oars.ops.linalg.norms import p_norm
from _oars.utils.docstrings import arguments_of


def _variables(x: Tensor, rowvar: bool) -> Tensor:
    """A row for each variable. As in Paddle, a single row is one variable even without `rowvar`."""
    if x.ndim not in (1, 2):
        raise ValueError(f"x must have 1 or 2 dimensions, got shape {list(x.dims)}")
    table = prims.cast(x if x.ndim == 2 else prims.as_rows(x), as_inexact(x).dtype.wide)
    return table if rowvar or table.dims[0] == 1 else prims.swap_last(table)


def _weights(given: Tensor | None, count: int, what: str) -> Tensor:
    if given is None:
        return prims.broadcast(prims.constant(1, dtypes.float64), dims=(count,))
    if differ(given.dims, (count,)):
        raise ValueError(f"{what} must have shape [{count}], got {list(given.dims)}")
    weights = prims.cast(given, dtypes.float64)
    return prims.guard_values(weights, ~(weights < 0), rule=f"{what} must not be negative")


def _finished(matrix: Tensor, x: Tensor) -> Tensor:
    """In the dtype of `x`. A single variable gives a number."""
    result = prims.cast(matrix, as_inexact(x).dtype)
    return prims.reshape(result, dims=()) if result.dims[0] == 1 else result


@op(method=True, public=False)
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The covariances of the variables in `x`.

    Args:
        rowvar: Whether each row is a variable and each column an observation, or the reverse.
        ddof: Whether to make them unbiased, by dividing by one observation fewer.
        fweights: How often each observation was made.
        aweights: How much each counts.

    >>> oars.linalg.cov(oars.to_tensor([[0.0, 2.0], [4.0, 0.0]])).tolist()
    [[2.0, -4.0], [-4.0, 8.0]]
    """
    table = _variables(x, rowvar)
    counts = _weights(fweights, table.dims[1], "fweights")
    counts = prims.guard_values(counts, counts % 1 == 0, rule="fweights must be whole numbers")
    importance = _weights(aweights, table.dims[1], "aweights")
    weights = counts * importance
    total = weights.sum()
    if fweights is not None or aweights is not None:
        total = prims.guard_values(total, total != 0, rule="the weights must have a positive sum")
    freedom = total - (weights * importance).sum() / total * ddof
    deviations = table - prims.reduce_sum(table * weights, axes=(1,)) / total
    scatter = deviations * weights @ prims.adjoint(deviations)
    return _finished(scatter / prims.select(freedom < 0, 0, freedom), x)


def _clipped(x: Tensor) -> Tensor:
    """Rounding may pass 1. The gradient is that of the exact value, which does not."""
    if x.dtype.is_complex:
        return prims.make_complex(_clipped(prims.real_part(x)), _clipped(prims.imag_part(x)))
    return prims.graft(prims.select(abs(x) > 1, prims.sign(x), x), x)


@arguments_of(cov)
@op(method=True, public=False)
def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Pearson's correlations of the variables in `x`.

    >>> oars.linalg.corrcoef(oars.to_tensor([[0.0, 2.0], [4.0, 0.0]])).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    table = _variables(x, rowvar)
    deviations = table - table.mean(1, keepdim=True)
    units = deviations / p_norm(deviations, 2, (1,))
    return _finished(_clipped(units @ prims.adjoint(units)), x)
