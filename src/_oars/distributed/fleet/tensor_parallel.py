"""Tensor and sequence parallelism in a group of one rank, whose share of anything is the whole."""

from __future__ import annotations

from typing import Any

from _oars.communication.groups import Group, this_rank_alone, whole_job
from _oars.communication.reductions import ReduceOp
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops import nn as F


def _alone(caller: str, group: Group | None) -> Group:
    if group is not None and len(group.ranks) > 1:
        raise NotImplementedError(
            f"{caller}: oars does not split a layer among ranks, and the group is {group.ranks}"
        )
    return group or this_rank_alone()


class _Unsplit(Layer):
    is_mp, world_size, rank = False, 1, 0

    def __init__(self, mp_group: Group | None, name: str | None) -> None:
        super().__init__()
        self.model_parallel_group, self._name = _alone(type(self).__name__, mp_group), name


class VocabParallelEmbedding(_Unsplit):
    """A table of `num_embeddings` rows, in which `forward` looks up its indices."""

    vocab_start_index = 0

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: Any = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.num_embeddings = self.origin_num_embeddings = num_embeddings
        self._size, self._weight_attr = [num_embeddings, embedding_dim], weight_attr
        self.weight = self.create_parameter(self._size, weight_attr)

    def forward(self, x: Tensor) -> Tensor:
        return F.embedding(x, self.weight)


class _UnsplitLinear(_Unsplit):
    mp_async_allreduce = mp_skip_c_identity = mp_fused_linear_param_grad_add = False
    linear = staticmethod(F.linear)

    def _create(self, inputs: int, outputs: int, weight_attr: Any, has_bias: bool | None) -> None:
        self.in_features = self.input_size_per_partition = inputs
        self.out_features = self.output_size_per_partition = outputs
        self.weight = self.create_parameter([inputs, outputs], weight_attr)
        self.bias = self.create_parameter([outputs], bool(has_bias), is_bias=True)
        self._weight_attr = weight_attr

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class ColumnParallelLinear(_UnsplitLinear):
    """`x @ weight`, plus a bias if `has_bias`. The one rank holds all of the weight's columns."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.gather_output, self.fuse_matmul_bias = gather_output, fuse_matmul_bias
        self._create(in_features, out_features, weight_attr, has_bias)


class RowParallelLinear(_UnsplitLinear):
    """`x @ weight`, plus a bias if `has_bias`. The one rank holds all of the weight's rows."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.input_is_parallel, self.fuse_matmul_bias = input_is_parallel, fuse_matmul_bias
        self._create(in_features, out_features, weight_attr, has_bias)


# No subclasses of those two, since libraries tell all four apart with isinstance.
class ColumnSequenceParallelLinear(_UnsplitLinear):
    """As `ColumnParallelLinear`. The one rank also holds the whole sequence."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.gather_output = gather_output
        self._create(in_features, out_features, weight_attr, has_bias)


class RowSequenceParallelLinear(_UnsplitLinear):
    """As `RowParallelLinear`. The one rank also holds the whole sequence."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.input_is_parallel = input_is_parallel
        self._create(in_features, out_features, weight_attr, has_bias)


class ParallelCrossEntropy(_Unsplit):
    """Each position's loss, with a last axis of size 1. It is 0 for the label `ignore_index`."""

    def __init__(
        self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100
    ) -> None:
        super().__init__(mp_group, name)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        group = self.model_parallel_group
        return split_cross_entropy(input, label, group, ignore_index=self.ignore_index)


def split_cross_entropy(
    logits: Tensor,
    label: Tensor,
    group: Group | None = None,
    return_softmax: bool = False,
    ignore_index: int = -100,
) -> Any:
    _alone("ParallelCrossEntropy", group or whole_job("ParallelCrossEntropy"))
    label = label.unsqueeze(-1) if label.ndim < logits.ndim else label
    return F.softmax_with_cross_entropy(
        logits, label, ignore_index=ignore_index, return_softmax=return_softmax
    )


def exchanged(
    tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False
) -> Tensor:
    """A tensor that is split, joined or passed on among the group's ranks."""
    _alone("mp_ops", group or whole_job("mp_ops"))
    return tensor.clone()


def reduced(tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, **_: Any) -> Tensor:
    return exchanged(tensor, group)


def whole_sequence(input: Tensor) -> Tensor:
    """A sequence that is scattered or gathered among the ranks: a copy."""
    return input.clone()


class WholeSequence:
    """That function, in the shape of a PyLayer."""

    apply = staticmethod(whole_sequence)


def mark_as_sequence_parallel_parameter(parameter: Any) -> None:
    """Note that its gradient is a sum over the ranks that share a sequence."""
    parameter.sequence_parallel = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    """Whether it was marked so."""
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Layer, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool
) -> None:
    """Nothing, since a sum over one rank needs no hook."""
