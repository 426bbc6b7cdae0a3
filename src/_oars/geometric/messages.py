"""Message passing: each edge makes a message, and each node reduces those that reach it."""

from __future__ import annotations

import operator
from collections.abc import Callable

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.geometric.segments import as_ids, as_rows, reduce_groups
from _oars.ops.arguments import IntLike, as_inexact, as_int, truncated
from _oars.utils.docstrings import arguments_of


def _divide(x: Tensor, y: Tensor) -> Tensor:
    """A divisor of 0 counts as 1e-12, as in Paddle, so that padded edges give no NaN."""
    return as_inexact(x) / prims.select(y == 0, 1e-12, as_inexact(y))


_MESSAGES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
}


def _edges(src_index: Tensor, dst_index: Tensor) -> tuple[Tensor, Tensor]:
    sources, targets = as_ids(src_index, "src_index"), as_ids(dst_index, "dst_index")
    if sources.dims[0] != targets.dims[0]:
        raise ValueError(
            f"src_index has {sources.dims[0]} edges, but dst_index has {targets.dims[0]}"
        )
    return sources, targets


def _at(features: Tensor, nodes: Tensor, what: str = "x") -> Tensor:
    return prims.gather(as_rows(features, what), prims.bounded(nodes, features.dims[0]))


def _combined(x: Tensor, y: Tensor, message_op: str) -> Tensor:
    """Both have a row for each edge, and their other axes broadcast."""
    if message_op not in _MESSAGES:
        raise ValueError(f"message_op must be one of {', '.join(_MESSAGES)}, got {message_op!r}")
    ndim = max(x.ndim, y.ndim, 2)
    x, y = (prims.reshape(z, dims=(z.dims[0], *[1] * (ndim - z.ndim), *z.dims[1:])) for z in (x, y))
    return _MESSAGES[message_op](x, y)


def _received(
    messages: Tensor, targets: Tensor, reduce_op: str, out_size: IntLike | None, nodes: int
) -> Tensor:
    asked = 0 if out_size is None else as_int(truncated(out_size), "out_size")
    return reduce_groups(messages, targets, nodes if asked <= 0 else asked, reduce_op)


@op(public=False)
def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Send each node's features along its edges, and reduce what arrives at each node.

    Args:
        x: The nodes' features, a row for each.
        src_index, dst_index: The node at which each edge starts, and that at which it ends.
        reduce_op: "sum", "mean", "max" or "min". A node that receives nothing gets 0.
        out_size: The number of rows in the result. None, or a number below 1, is that of `x`.

    >>> x, src, dst = oars.to_tensor([1, 2, 4]), oars.arange(3), oars.to_tensor([2, 2, 0])
    >>> oars.geometric.send_u_recv(x, src, dst).tolist()
    [4, 0, 3]
    """
    sources, targets = _edges(src_index, dst_index)
    return _received(_at(x, sources), targets, reduce_op, out_size, x.dims[0])


@arguments_of(send_u_recv)
@op(public=False)
def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Combine each edge's features with its source's, and reduce what arrives at each node.

    Args:
        y: The edges' features, a row for each. A row broadcasts with a node's, and a vector counts
            as a column.
        message_op: "add", "sub", "mul" or "div", with the source's features on the left.

    >>> x, weights = oars.to_tensor([[1.0], [2.0]]), oars.to_tensor([10.0, 100.0])
    >>> src, dst = oars.arange(2), oars.to_tensor([1, 1])
    >>> oars.geometric.send_ue_recv(x, weights, src, dst, "mul").tolist()
    [[0.0], [210.0]]
    """
    sources, targets = _edges(src_index, dst_index)
    if as_rows(y, "y").dims[0] != sources.dims[0]:
        raise ValueError(f"y has {y.dims[0]} rows, but there are {sources.dims[0]} edges")
    messages = _combined(_at(x, sources), y, message_op)
    return _received(messages, targets, reduce_op, out_size, x.dims[0])


@arguments_of(send_ue_recv)
@op(public=False)
def send_uv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    name: str | None = None,
) -> Tensor:
    """A row for each edge, which combines the features of the nodes at its two ends.

    Args:
        x, y: The nodes' features as sources and as destinations, a row for each. The rows
            broadcast, and a vector counts as a column.

    >>> x = oars.to_tensor([1.0, 5.0])
    >>> oars.geometric.send_uv(x, x, oars.to_tensor([1]), oars.to_tensor([0]), "sub").tolist()
    [[4.0]]
    """
    sources, targets = _edges(src_index, dst_index)
    return _combined(_at(x, sources), _at(y, targets, "y"), message_op)
