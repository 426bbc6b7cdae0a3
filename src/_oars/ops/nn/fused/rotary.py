"""Rotary position embedding: pairs of features turn by angles that grow with the position."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import arange, concat, stack
from _oars.ops.nn.activation import working_floats
from _oars.ops.nn.embedding import embedding


def rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Turn as many features as `cos` has. Each pairs with its neighbour, or across the halves."""
    size, width = x.dims[-1], cos.dims[-1]
    if width % 2 > 0 or width > size:
        raise ValueError(f"the features that turn must be even and at most {size}, got {width}")
    part = working_floats(x[..., :width])
    axis, shape = (-1, [width // 2, 2]) if interleaved else (-2, [2, width // 2])
    first, second = part.unflatten(-1, shape).unbind(axis)
    quarter_turned = stack([-second, first], axis).flatten(-2)
    result = part * cos.astype(part.dtype) + quarter_turned * sin.astype(part.dtype)
    result = prims.cast(result, x.dtype)
    return result if width == size else concat([result, x[..., width:]], -1)


def turned(x: Tensor, cos: Tensor, sin: Tensor, by_halves: bool, parts: int = 1) -> Tensor:
    """Turn each of so many `parts` of the features, by an angle for each feature or each pair."""
    x, cos, sin = (each.unflatten(-1, [parts, -1]) for each in (x, cos, sin))
    if cos.dims[-1] < x.dims[-1]:
        axis = -2 if by_halves else -1
        cos, sin = (stack([each, each], axis).flatten(-2) for each in (cos, sin))
    return rotated(x, cos, sin, not by_halves).flatten(-2)


def _by_token(table: Tensor, length: int, position_ids: Tensor | None) -> Tensor:
    """From a row for each position to [batch or 1, length, 1, features]."""
    if table.ndim == 4 and not (table.dims[0] > 1 or table.dims[2] > 1):
        table = table.squeeze([0, 2])
    if table.ndim != 2:
        rule = "[positions, features] or [1, positions, 1, features]"
        raise ValueError(f"sin and cos must be {rule}, got {list(table.dims)}")
    positions = arange(length).unsqueeze(0) if position_ids is None else position_ids
    return embedding(positions, table).unsqueeze(2)


@op(public=False)
def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    """Turn `q`, `k` and `v`, which are [batch, length, heads, features], or length first if
    `time_major`. A None stays None.

    Args:
        sin, cos: A row for each position.
        position_ids: [batch, length]: the rows of those to take; by default the first ones.
        use_neox_rotary_style: Whether neighbours form the pairs that turn, and not the two halves.
        rotary_emb_base: Without `sin` and `cos`, the frequencies fall from 1 towards 1 over this.

    >>> q, ones = oars.to_tensor([[[[3.0, 4.0]]]]), oars.ones([1, 2])
    >>> fused_rotary_position_embedding(q, sin=ones, cos=ones * 0)[0].tolist()
    [[[[-4.0, 3.0]]]]
    """
    if q.ndim != 4:
        raise ValueError(f"q must have 4 dimensions, got shape {list(q.dims)}")
    length, size = q.dims[0 if time_major else 1], q.dims[3]
    if sin is not None and cos is not None:
        cos, sin = (_by_token(prims.detach(x), length, position_ids) for x in (cos, sin))
    elif position_ids is not None or not use_neox_rotary_style:
        raise AssertionError("position_ids and use_neox_rotary_style=False need sin and cos")
    else:
        dtype = working_floats(q).dtype
        frequencies = rotary_emb_base ** ((arange(size) // 2 * -2).astype(dtype) / size)
        angles = arange(length).astype(dtype).reshape([1, length, 1, 1]) * frequencies
        cos, sin = angles.cos(), angles.sin()
    if time_major:
        cos, sin = cos.transpose([1, 0, 2, 3]), sin.transpose([1, 0, 2, 3])
    return tuple(x if x is None else rotated(x, cos, sin, use_neox_rotary_style) for x in (q, k, v))


@named
def fused_partial_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn the last features of `x`, which is [batch, length, heads, features], by `cos` and `sin`
    of [1, length, 1, fewer].

    Neighbours form the pairs, and the result has the pairs' first members before their second.
    """
    kept, part = x.split([x.dims[-1] - cos.dims[-1], cos.dims[-1]], -1)
    halves = concat([part[..., ::2], part[..., 1::2]], -1)
    return concat([kept, rotated(halves, cos.detach(), sin.detach(), False)], -1)
