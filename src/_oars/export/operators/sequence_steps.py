"""What Paddle 1's DynamicRNN is made of: sequences as an array of steps, the longest first.

Its rank table is kept as the LoD that it comes from. An empty LoD stands for none.
"""

from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.arrays import TensorArray
from _oars.export.operators.sequences import Batch, own_batch
from _oars.export.operators.table import ignore, operator, row
from _oars.ops.arguments import as_int

row("/lod_rank_table", lambda offsets: offsets, "; @offsets=X")
ignore("/lod_rank_table", "level=0")
row("/max_sequence_len", lambda table: ops.to_tensor([Batch.of(table).longest]), "table=RankTable")


@operator("/lod_tensor_to_array[]", "x table=RankTable")
def to_steps(x: Tensor, table: Tensor) -> Tensor:
    return TensorArray(Batch.of(table, x).steps(x))


@operator("/array_to_lod_tensor[]", "array=X table=RankTable > Out @Out")
def from_steps(array: TensorArray, table: Tensor) -> tuple[Tensor, Tensor]:
    return Batch.of(table).from_steps(array.items), table


def _chosen(x: Tensor, offsets: Tensor | None, entries: np.ndarray) -> tuple[Tensor, Tensor]:
    """Some of the sequences of `x`, or of its rows if it has no LoD."""
    if (source := own_batch(offsets, x)) is None:
        return x[ops.to_tensor(entries)], ops.zeros([0], "int64")
    batch = Batch(source.lengths[entries])
    return batch.parts(x, source.starts[entries]), batch.offsets


@operator("/reorder_lod_tensor_by_rank", "x table=RankTable ; @offsets=X > Out @Out")
def longest_first(x: Tensor, table: Tensor, offsets: Tensor | None = None) -> tuple[Tensor, Tensor]:
    return _chosen(x, offsets, Batch.of(table).longest_first)


@operator("/shrink_rnn_memory", "x table=RankTable $i ; @offsets=X > Out @Out")
def still_running(
    x: Tensor, table: Tensor, i: Any, offsets: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    return _chosen(x, offsets, np.arange((Batch.of(table).lengths > as_int(i)).sum()))
