"""Draws from distributions whose parameters are tensors."""

from __future__ import annotations

import math

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_int, as_operand, as_scalar, require, truncated
from _oars.ops.indexing.gather import index_select
from _oars.ops.random.tensors import fresh_keys, seeded_keys, unit_uniform
from _oars.ops.search.sort import topk
from _oars.ops.shaping.broadcast import broadcast
from _oars.ops.shaping.reshape import flatten, reshape


def as_probability(p: Tensor, what: str, error: type[Exception] = ValueError) -> Tensor:
    return prims.ensure(p, (p >= 0) & (p <= 1), rule=f"{what} must be in [0, 1]", error=error)


def _not_negative(x: Tensor, what: str) -> Tensor:
    return prims.ensure(x, ~(x < 0), rule=f"{what} must not be negative", error=ValueError)


def _in_double(x: Tensor, what: str = "x") -> Tensor:
    return prims.cast(prims.detach(require(x, dtypes.REALS, what)), dtypes.float64)


@op()
def bernoulli(x: Tensor, p: float | Tensor | None = None, name: str | None = None) -> Tensor:
    """1 with the probability in `x`, and otherwise 0. With `p`, `x` gives only shape and dtype.

    >>> oars.bernoulli(oars.to_tensor([0.0, 1.0])).tolist()
    [0.0, 1.0]
    """
    chance = _in_double(x if p is None else as_operand(p, dtypes.float64))
    chance = broadcast(as_probability(chance, "a probability", IndexError), x.dims)
    return prims.cast(unit_uniform(fresh_keys(x.dims), dtypes.float64) < chance, x.dtype)


@op()
def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """The number of successes, as int64, in `count` trials with probability `prob`.

    >>> oars.binomial(oars.to_tensor([5, 5]), oars.to_tensor([0.0, 1.0])).tolist()
    [0, 5]
    """
    dims = broadcast_shapes(count.dims, prob.dims)
    trials = _not_negative(prims.cast(prims.detach(count), dtypes.int64), "count")
    chance = as_probability(_in_double(prob, "prob"), "prob")
    return prims.binomial(prims.next_key(), broadcast(trials, dims), broadcast(chance, dims))


@op()
def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Counts of events, whose expected number is `x`. The gradient is zero.

    >>> oars.poisson(oars.zeros([2])).tolist()
    [0.0, 0.0]
    """
    rate = _not_negative(prims.cast(require(x, dtypes.REALS), dtypes.float64), "the rate")
    return prims.cast(prims.poisson(prims.next_key(), rate), x.dtype)


@op()
def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Gamma numbers of shape `x` and scale 1. None underflows to 0, so logarithms stay finite.

    >>> bool((oars.standard_gamma(oars.full([9], 1e-9)) > 0).all())
    True
    """
    shape = _not_negative(_in_double(require(x, dtypes.FLOATS)), "the shape parameter")
    tiny = float(np.finfo("float32" if x.dtype is dtypes.bfloat16 else x.dtype.numpy).tiny)
    drawn = prims.standard_gamma(prims.next_key(), shape)
    return prims.cast(prims.select(drawn < tiny, tiny, drawn), x.dtype)


@op(method=True)
def multinomial(
    x: Tensor, num_samples: IntLike = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    """Indices into each row of `x`, drawn in proportion to its elements.

    Args:
        num_samples: How many to draw from each row.
        replacement: Whether an index may be drawn again.

    >>> oars.multinomial(oars.to_tensor([0.0, 3.0, 0.0]), 2, replacement=True).tolist()
    [1, 1]
    """
    count, last = as_int(truncated(num_samples), "num_samples"), x.ndim - 1
    if x.ndim not in (1, 2) or x.dims[-1] == 0:
        raise ValueError(
            f"x must be a row of weights or a matrix of them, got shape {list(x.dims)}"
        )
    if count < 1:
        raise ValueError(f"num_samples must be positive, got {count}")
    weights = _in_double(x)
    valid = (weights >= 0) & (weights < math.inf)
    weights = prims.ensure(weights, valid, rule="weights must be in [0, inf)", error=ValueError)
    needed = 1 if replacement else count
    possible = prims.reduce_sum(prims.cast(weights > 0, dtypes.int64), axes=(last,))
    rule = f"each row needs {needed} or more positive weights"
    possible = prims.ensure(possible, possible >= needed, rule=rule, error=ValueError)
    weights = prims.select(possible > 0, weights, 0)  # ties the check to the result, for tracing
    if replacement or count == 1:
        scaled = weights / prims.reduce_max(weights, axes=(last,), share=False)
        running = prims.cumulative_sum(scaled, axis=last)
        unit = unit_uniform(fresh_keys((*x.dims[:-1], count)), dtypes.float64)
        return prims.search_sorted(running, unit * running[..., -1:], right=True)
    # Each index waits an exponential time at its weight's rate, and the first to finish are drawn.
    waits = -prims.log1p(-unit_uniform(fresh_keys(x.dims), dtypes.float64))
    speeds = prims.select(weights > 0, prims.log(weights) - prims.log(waits), -math.inf)
    return prims.argsort(speeds, axis=last, descending=True, count=count)


@op(method=True, public=False)
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Draw a probability and its index from the likeliest in each row of `x`.

    Args:
        ps: For each row, the total that the candidates must reach.
        threshold: For each row, a probability below which all but the likeliest are left out.
        topp_seed: A seed for each row.
        seed: One seed for all rows; -1 draws from the generator.
        k, return_top: With `return_top`, the `k` likeliest and their indices are given too.
        mode: "truncated" counts the last candidate only as far as `ps`, and "non-truncated" in
            full.

    >>> oars.to_tensor([[0.25, 0.75]]).top_p_sampling(oars.to_tensor([0.5]))[1].tolist()
    [[1]]
    """
    if x.ndim != 2 or x.dims[1] == 0:
        raise ValueError(f"x must have a row of probabilities for each draw, got {list(x.dims)}")
    if mode not in ("truncated", "non-truncated"):
        raise ValueError(f"mode must be 'truncated' or 'non-truncated', got {mode!r}")
    x, column = prims.detach(x), (x.dims[0], 1)
    ordered, order = topk(_in_double(x), x.dims[1])
    limit = reshape(_in_double(ps, "ps"), column)
    kept = prims.shifted(prims.cumulative_sum(ordered, axis=1), 1, 1) < limit
    if threshold is not None:
        kept = kept & (ordered >= reshape(_in_double(threshold, "threshold"), column))
    kept = kept | (prims.positions(x.dims, 1) == 0)
    running = prims.cumulative_sum(prims.select(kept, ordered, 0), axis=1)
    mass = prims.minimum(running[:, -1:], limit) if mode == "truncated" else running[:, -1:]
    if topp_seed is not None:
        keys = seeded_keys(reshape(prims.cast(topp_seed, dtypes.int64), column), column)
    else:
        keys = (
            fresh_keys(column) if seed == -1 else seeded_keys(as_scalar(seed, dtypes.int64), column)
        )
    rank = prims.search_sorted(running, unit_uniform(keys, dtypes.float64) * mass, right=False)
    index = prims.pick_along(order, rank, 1)
    top = () if not return_top else topk(x, k) if k else (x[:, :0], order[:, :0])
    return prims.pick_along(x, index, 1), index, *top


@op(public=False)
def shuffle_batch(x: Tensor, seed: IntLike | None = None) -> Tensor:
    """The rows of `x`, which lie along its last axis, in a random order. A vector's are its items.

    Args:
        seed: It alone decides the order. By default the global generator does.

    >>> sorted(oars.incubate.layers.shuffle_batch(oars.to_tensor([[1, 2], [3, 4]])).tolist())
    [[1, 2], [3, 4]]
    """
    rows = x if x.ndim < 2 else flatten(x, 0, -2)
    key = prims.next_key() if seed is None else seeded_keys(as_scalar(seed, dtypes.int64), ())
    return reshape(index_select(rows, prims.permutation(key, size=rows.dims[0])), x.dims)
