"""A tensor with its place in a weight that ranks may share."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from _oars.communication.groups import Group
from _oars.communication.splits import joined
from _oars.communication.topology import model_group
from _oars.engine.core.tensor import Tensor

_ACCUMULATOR = re.compile(r"(.+?)(?:_fp32_master_0)?_((?:moment[12](?:_max)?|beta[12]_pow_acc)_0)")


@dataclass(eq=False)
class ShardedWeight:
    """`local_tensor` is the block at `global_offset` of the weight `key`, of `global_shape`.

    Args:
        local_shape: The block's shape.
        is_flattened, flattened_range: Whether the tensor has only a run of the block's elements, in
            row-major order, and which.
    """

    key: str
    local_tensor: Tensor
    local_shape: tuple[int, ...]
    global_shape: tuple[int, ...]
    global_offset: tuple[int, ...]
    is_flattened: bool = False
    flattened_range: slice | None = None

    @property
    def shards(self) -> int:
        """How many such blocks make up the weight."""
        return math.prod(self.global_shape) // (math.prod(self.local_shape) or 1) or 1

    def block_of(self, whole: Tensor) -> Tensor:
        """What `local_tensor` would be, if the weight were `whole`."""
        if self.shards > 1:
            ends = map(sum, zip(self.global_offset, self.local_shape))
            whole = whole[tuple(map(slice, self.global_offset, ends))]
        return whole.flatten()[self.flattened_range] if self.flattened_range else whole

    def whole(self, group: Group) -> Tensor:
        """The weight, of which the ranks of `group` hold equal slices if it is split."""
        x = self.local_tensor.detach()
        for axis, (own, size) in enumerate(zip(self.local_shape, self.global_shape)):
            is_in_order = (size, self.global_offset[axis]) == (own * group.nranks, own * group.rank)
            x = joined(x, group, axis) if is_in_order and not self.flattened_range else x
        if x.dims != tuple(self.global_shape):
            raise ValueError(f"{self.key} is not in equal slices among the ranks {group.ranks}")
        return x


ShardedStateDict = dict[str, ShardedWeight]


def make_replicated_sharded_weight(key: str, tensor: Tensor) -> ShardedWeight:
    """The weight `key`, of which every rank holds the whole `tensor`."""
    return ShardedWeight(key, tensor, tensor.dims, tensor.dims, (0,) * tensor.ndim)


def shard_weight(key: str, weight: Tensor, axis: int, group: Any) -> ShardedWeight:
    """The weight `key`, of which the ranks of `group` hold equal slices along `axis`, in their
    order. This rank's is `weight`."""
    if not 0 <= axis < weight.ndim:
        raise ValueError(f"shard_weight: shape {list(weight.dims)} has no axis {axis}")
    whole, offset = list(weight.dims), [0] * weight.ndim
    whole[axis], offset[axis] = whole[axis] * group.nranks, whole[axis] * group.rank
    return ShardedWeight(key, weight, weight.dims, tuple(whole), tuple(offset))


def create_sharded_weight_with_new_local(
    new_key: str, new_local_tensor: Tensor, reference_tensor: ShardedWeight
) -> ShardedWeight:
    """Another tensor in the same place as `reference_tensor`, such as its momentum."""
    like, dims = reference_tensor, new_local_tensor.dims
    if dims != tuple(like.local_shape):
        raise ValueError(f"{new_key} has shape {list(dims)}, not {list(like.local_shape)}")
    return ShardedWeight(new_key, new_local_tensor, dims, like.global_shape, like.global_offset)


def build_sharded_state_dict(
    state_dict: Mapping[str, Tensor], shard_rules: Mapping[str, int] | None = None, prefix: str = ""
) -> ShardedStateDict:
    """Each tensor of `state_dict` with its place in its weight, under `prefix` and its key.

    Args:
        shard_rules: By key, the axis along which a weight is split among fleet's tensor-parallel
            ranks. Any other is whole.
    """
    rules = shard_rules or {}
    return {
        prefix + key: shard_weight(prefix + key, tensor, rules[key], model_group())
        if key in rules
        else make_replicated_sharded_weight(prefix + key, tensor)
        for key, tensor in state_dict.items()
    }


def sharded_optimizer_state(state: Mapping[str, Any], model: ShardedStateDict) -> ShardedStateDict:
    """An optimizer's tensors, each under its parameter's path. A master weight is `.w_0`."""
    # Reversed, so that a tied weight goes by the first of its paths.
    paths = {model[path].local_tensor.name: path for path in sorted(model, reverse=True)}
    found = [(name, "w_0", x) for name, x in state.get("master_weights", {}).items()]
    matches = filter(None, map(_ACCUMULATOR.fullmatch, state))
    found += [(match[1], match[2], state[match[0]]) for match in matches]
    sharded = {}
    for name, kind, tensor in found:
        key = f"{paths[name]}.{kind}"
        if "_pow_acc" in kind:  # one number for the whole weight
            sharded[key] = make_replicated_sharded_weight(key, tensor)
        else:
            sharded[key] = create_sharded_weight_with_new_local(key, tensor, model[paths[name]])
    return sharded
