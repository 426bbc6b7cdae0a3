"""Between its split layers, a model may keep each rank's share of the first axis: the sequence."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars.communication.splits import copied, joined, own_part, summed
from _oars.communication.topology import model_group
from _oars.distributed.fleet.tensor_parallel import ByColumns, ByRows
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer


def scatter(input: Tensor) -> Tensor:
    """This rank's share of a sequence that all have."""
    return own_part(input, model_group(), 0)


def gather(input: Tensor) -> Tensor:
    """The whole sequence, with which all ranks go on in the same way."""
    return joined(input, model_group(), 0)


def all_gather(input: Tensor) -> Tensor:
    """The whole sequence, with which each rank goes on in its own way."""
    return copied(gather(input), model_group())


def reduce_scatter(input: Tensor) -> Tensor:
    """This rank's share of the sum of the ranks' sequences."""
    return scatter(summed(input, model_group()))


def _as_py_layer(name: str, function: Callable[[Tensor], Tensor]) -> type:
    return type(name, (), {"apply": staticmethod(function), "__doc__": function.__doc__})


ScatterOp = _as_py_layer("ScatterOp", scatter)
GatherOp = _as_py_layer("GatherOp", gather)
AllGatherOp = _as_py_layer("AllGatherOp", all_gather)
ReduceScatterOp = _as_py_layer("ReduceScatterOp", reduce_scatter)


class ColumnSequenceParallelLinear(ByColumns):
    """As `ColumnParallelLinear`, from each rank's share of the sequence to the whole of it."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(joined(x, self.model_parallel_group, 0))


class RowSequenceParallelLinear(ByRows):
    """As `RowParallelLinear`, but each rank gets only its share of the sequence.

    Its bias is marked for `register_sequence_parallel_allreduce_hooks`.
    """

    def _add_parameters(self, *args: Any) -> None:
        super()._add_parameters(*args)
        if self.bias is not None and self.is_mp:
            mark_as_sequence_parallel_parameter(self.bias)

    def _total(self, term: Tensor) -> Tensor:
        return own_part(super()._total(term), self.model_parallel_group, 0)


def mark_as_sequence_parallel_parameter(parameter: Any) -> None:
    """Note that each rank applies `parameter` to its own share of the sequence alone."""
    parameter.sequence_parallel = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    """Whether `parameter` was marked so."""
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Layer, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool
) -> None:
    """Have each backward pass sum, over the ranks, the gradients of `model`'s marked parameters.

    Args:
        accumulation_steps: 0 turns this off. Other values change no result.
        fuse_sequence_parallel_allreduce: It changes no result.
    """
    group = model_group()
    for parameter in model.parameters() if accumulation_steps > 0 and group.channel else ():
        if is_sequence_parallel_parameter(parameter) and not parameter.stop_gradient:
            parameter.register_hook(lambda grad: summed(grad, group))
