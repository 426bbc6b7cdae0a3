"""Sampling classes, for training on a part of a very wide softmax."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int
from _oars.ops.indexing.gather import as_index
from _oars.ops.search.sort import argsort

__all__ = ["class_center_sample"]


@op(public=False)
def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: Any = None
) -> tuple[Tensor, Tensor]:
    """Samples the classes on which to train a very wide softmax, as PartialFC does.

    It returns each label's place among the sampled classes, and those classes: all that the labels
    name, ascending, and then random others.

    Args:
        label: A vector of class indices.
        num_classes: How many classes there are.
        num_samples: How many to return, unless the labels name more.
        group: None, False or a group of one process: the classes cannot be divided among several.

    >>> places, classes = oars.nn.functional.class_center_sample(oars.to_tensor([7, 1, 7]), 9, 4)
    >>> places.tolist(), classes[:2].tolist(), len(classes)
    ([1, 0, 1], [1, 7], 4)
    """
    if getattr(group, "nranks", 1) > 1:
        raise NotImplementedError("the classes cannot be divided among several processes")
    if label.ndim != 1:
        raise ValueError(f"label must have 1 dimension, got shape {list(label.dims)}")
    num_classes = as_int(num_classes, "num_classes")
    if not 0 < num_samples <= num_classes:
        raise ValueError(f"num_samples must be from 1 to {num_classes}, got {num_samples}")
    ids = prims.bounded(as_index(label), limit=num_classes)
    # Negative ranks put the named classes first, in their own order.
    shuffled = prims.permutation(prims.next_key(), size=num_classes)
    ranks = prims.scatter(shuffled, ids - num_classes, ids)
    order = argsort(ranks)
    named = as_int(prims.reduce_sum(prims.cast(ranks < 0, dtypes.int64), axes=(0,)))
    classes = prims.narrow(order, 0, 0, largest(named, num_samples))
    return prims.cast(prims.gather(argsort(order), ids), label.dtype), prims.cast(
        classes, label.dtype
    )
