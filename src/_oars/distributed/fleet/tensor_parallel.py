"""Layers whose weights are split among the ranks of a group, which all take the same batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.communication.groups import Group, this_rank_alone, whole_job
from _oars.communication.splits import copied, joined, own_part, summed
from _oars.communication.topology import model_group
from _oars.distributed.fleet.mp_ops import lookup_in_slice, split_cross_entropy
from _oars.distributed.fleet.rng_tracker import own_stream
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.layers.base import Layer
from _oars.layers.parameter import ParamAttr
from _oars.ops import nn as F
from _oars.sharding.weights import ShardedStateDict, shard_weight


class _Split(Layer):
    """
    Args:
        mp_group: The ranks among which it is split; by default, those that `fleet.init` chose.
    """

    def __init__(self, mp_group: Group | None, name: str | None) -> None:
        super().__init__()
        group = self.model_parallel_group = mp_group or model_group()
        if not group.is_member():
            raise ValueError(f"{type(self).__name__}: this rank is not in mp_group, {group.ranks}")
        self.world_size, self.rank, self.is_mp = group.nranks, group.rank, group.nranks > 1
        self._name, self._split_axes = name, dict[str, int]()

    def _add_slice(self, name: str, whole: Sequence[int], axis: int, attr: Any) -> None:
        """This rank's part of a parameter, drawn from its own stream so that the parts differ."""
        shape = list(whole)
        shape[axis], rest = divmod(whole[axis], self.world_size)
        if rest:
            raise AssertionError(
                f"{type(self).__name__}: axis {axis} of the {name}'s shape {list(whole)} does not "
                f"split among {self.world_size} ranks"
            )
        with own_stream(self.model_parallel_group):
            setattr(self, name, part := self.create_parameter(shape, attr, is_bias=name == "bias"))
        if part is not None and self.is_mp:
            part.is_distributed, part.split_axis, self._split_axes[name] = True, axis, axis

    def sharded_state_dict(self, structured_name_prefix: str = "") -> ShardedStateDict:
        state = super().sharded_state_dict(structured_name_prefix)
        for name, axis in self._split_axes.items():
            key = structured_name_prefix + name
            state[key] = shard_weight(key, getattr(self, name), axis, self.model_parallel_group)
        return state


class VocabParallelEmbedding(_Split):
    """Looks up indices in a table of `num_embeddings` rows of `embedding_dim`, of which each rank
    holds an equal share. All ranks get the whole result."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: Any = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self._add_slice("weight", [num_embeddings, embedding_dim], 0, weight_attr)
        self.num_embeddings = self.origin_num_embeddings = num_embeddings
        self._size, self._weight_attr = list(self.weight.dims), weight_attr
        self.vocab_start_index = self.rank * self._size[0]

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return F.embedding(x, self.weight)
        rows = lookup_in_slice(self.weight, x, self.vocab_start_index, self.num_embeddings)
        return summed(rows, self.model_parallel_group)


class _SplitLinear(_Split):
    """
    Args:
        in_features, out_features: The shape of the whole weight.
        has_bias: Whether to add a bias, which starts at 0.
        fuse_matmul_bias: It changes no result.
    """

    mp_async_allreduce = mp_skip_c_identity = mp_fused_linear_param_grad_add = False
    linear = staticmethod(F.linear)

    def _add_parameters(self, shape: list[int], axis: int, weight_attr: Any, has_bias: Any) -> None:
        """The bias is split with the columns. With the rows, each rank has all of it."""
        self._add_slice("weight", shape, axis, weight_attr)
        self.in_features, self.out_features, self._weight_attr = *shape, weight_attr
        self.input_size_per_partition, self.output_size_per_partition = self.weight.dims
        bias_attr = has_bias if isinstance(has_bias, ParamAttr) else bool(has_bias)
        if axis == 1:
            self._add_slice("bias", shape[1:], 0, bias_attr)
        else:
            self.bias = self.create_parameter(shape[1:], bias_attr, is_bias=True)


# Libraries tell the four linear layers apart with isinstance, so none inherits from another.
class ByColumns(_SplitLinear):
    """
    Args:
        gather_output: Whether all ranks get all the result's columns, or each its own.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: Any = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.gather_output, self.fuse_matmul_bias = gather_output, fuse_matmul_bias
        self._add_parameters([in_features, out_features], 1, weight_attr, has_bias)

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear(copied(x, self.model_parallel_group), self.weight, self.bias)
        return joined(y, self.model_parallel_group, -1) if self.gather_output else y


class ByRows(_SplitLinear):
    """
    Args:
        input_is_parallel: Whether each rank is given only its own columns of the input.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: Any = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.input_is_parallel, self.fuse_matmul_bias = input_is_parallel, fuse_matmul_bias
        self._add_parameters([in_features, out_features], 0, weight_attr, has_bias)

    def _term(self, x: Tensor) -> Tensor:
        """This rank's term of the product."""
        x = x if self.input_is_parallel else own_part(x, self.model_parallel_group, -1)
        return self.linear(x, self.weight)

    def _total(self, term: Tensor) -> Tensor:
        return summed(term, self.model_parallel_group)

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return self.linear(x, self.weight, self.bias)
        y = self._total(self._term(x))
        return y if self.bias is None else y + self.bias.astype(y.dtype)


class ColumnParallelLinear(ByColumns):
    """`x @ weight + bias`, where each rank holds an equal share of the columns of both."""


class RowParallelLinear(ByRows):
    """`x @ weight + bias`, where each rank holds an equal share of the weight's rows. All ranks
    get the whole result."""


class ParallelCrossEntropy(_Split):
    """The cross entropy of logits whose last axis is split among the ranks, with class indices.

    All ranks get each position's loss, with a last axis of size 1. It is 0 for `ignore_index`.
    """

    def __init__(
        self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100
    ) -> None:
        super().__init__(mp_group, name)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        group = self.model_parallel_group
        return split_cross_entropy(input, label, group, ignore_index=self.ignore_index)


def split(
    x: Tensor,
    size: Sequence[int],
    operation: str,
    axis: int = 0,
    num_partitions: int = 1,
    gather_out: bool = True,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """In static mode, apply to `x` a new layer whose weight is split among the ranks.

    Args:
        size: The shape of the whole weight.
        operation: "linear" or "embedding".
        axis: That of the weight which is split. An embedding's must be 0.
        num_partitions: 1, or the size of the job or of fleet's tensor-parallel group.
        gather_out: Whether a linear layer gives the whole result. Otherwise a rank gets its own
            columns or, for `axis` 0, its own term of the sum, without the bias.
    """
    if (operation, axis) not in [("embedding", 0), ("linear", 0), ("linear", 1)] or len(size) != 2:
        raise AssertionError(f"split: cannot split a {operation!r} of {size} along axis {axis}")
    if not is_recording():
        raise ValueError("split: it is for static mode; use fleet's parallel layers in eager mode")
    groups = {each.nranks: each for each in (this_rank_alone(), model_group(), whole_job("split"))}
    if (group := groups.get(num_partitions)) is None:
        raise ValueError(f"split: num_partitions must be in {list(groups)}, got {num_partitions}")
    (rows, columns), bias = size, ParamAttr._to_attr(bias_attr)
    if operation == "embedding":
        return VocabParallelEmbedding(rows, columns, weight_attr, group, name)(x)
    if axis == 1:
        return ColumnParallelLinear(rows, columns, weight_attr, bias, gather_out, False, group)(x)
    layer = RowParallelLinear(rows, columns, weight_attr, bias, x.shape[-1] != rows, False, group)
    return layer(x) if gather_out else layer._term(x)
