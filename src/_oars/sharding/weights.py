"""A tensor with its place in a weight that ranks may share. In oars each rank holds the whole."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from _oars.engine.core.tensor import Tensor

_ACCUMULATOR = re.compile(r"(.+?)(?:_fp32_master_0)?_((?:moment[12](?:_max)?|beta[12]_pow_acc)_0)")


@dataclass(eq=False)
class ShardedWeight:
    """`local_tensor` is the block at `global_offset` of a weight of `global_shape`."""

    key: str
    local_tensor: Tensor
    local_shape: tuple[int, ...]
    global_shape: tuple[int, ...]
    global_offset: tuple[int, ...]
    is_flattened: bool = False
    flattened_range: slice | None = None

    def whole(self, caller: str) -> Tensor:
        if self.local_tensor.dims != tuple(self.global_shape):
            raise NotImplementedError(f"{caller}: oars does not split {self.key} among ranks")
        return self.local_tensor


ShardedStateDict = dict[str, ShardedWeight]


def make_replicated_sharded_weight(key: str, tensor: Tensor) -> ShardedWeight:
    """A weight of which every rank holds the whole."""
    return ShardedWeight(key, tensor, tensor.dims, tensor.dims, (0,) * tensor.ndim)


def shard_weight(key: str, weight: Tensor, axis: int, group: Any) -> ShardedWeight:
    """A weight of which the ranks of `group` hold equal slices along `axis`, in their order."""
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
    """Each tensor under `prefix` and its key. `shard_rules` would split them among one rank."""
    named = {prefix + key: tensor for key, tensor in state_dict.items()}
    return {key: make_replicated_sharded_weight(key, tensor) for key, tensor in named.items()}


def sharded_optimizer_state(state: Mapping[str, Any], model: ShardedStateDict) -> ShardedStateDict:
    """An optimizer's tensors, each under its parameter's path. A master weight is `.w_0`."""
    # Reversed, so that a tied weight goes by the first of its paths.
    paths = {model[path].local_tensor.name: path for path in sorted(model, reverse=True)}
    named = {f"{paths[name]}.w_0": x for name, x in state.get("master_weights", {}).items()}
    for key, tensor in state.items():
        if found := _ACCUMULATOR.fullmatch(key):
            named[f"{paths[found[1]]}.{found[2]}"] = tensor
    return build_sharded_state_dict(named)
