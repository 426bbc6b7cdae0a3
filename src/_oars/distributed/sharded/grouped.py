"""`distributed.sharding`: a model and its optimizer, sharded at one of three levels."""

from __future__ import annotations

import math
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from _oars.communication.calls import Call
from _oars.communication.collectives import all_gather_object, barrier
from _oars.communication.groups import Group, whole_job
from _oars.distributed.parallel import Averager, LayerWrapper, share_first
from _oars.distributed.sharded.gradients import GradientShards
from _oars.distributed.sharded.optimizer import ShardedOptimizer, share_out
from _oars.distributed.sharded.parameters import ParameterShards
from _oars.distributed.stepping import agreeing_scaler
from _oars.engine.core.tensor import Tensor
from _oars.formats.checkpoints import save
from _oars.layers.base import Layer
from _oars.optimizers.checkpoint import MASTER_WEIGHTS
from _oars.sharding.weights import ShardedStateDict
from _oars.utils.files import together

_LEVELS = ("os", "os_g", "p_g_os")


class GroupShardedOptimizerStage2(ShardedOptimizer):
    """The optimizer that `group_sharded_parallel` gives. Trainers test for this class."""

    _broadcast_overlap = False

    def __init__(self, optim: Any, group: Group) -> None:
        super().__init__(optim, group)
        self._optim, self.use_main_grad = optim, any(hasattr(x, "main_grad") for x in self._owners)


class GroupShardedModel(LayerWrapper):
    """The model that `group_sharded_parallel` gives. It has the attributes of the one within."""

    def __init__(self, layers: Layer, groups: Sequence[Group], sync_buffers: bool) -> None:
        super().__init__(layers, "group_sharded")
        self._groups, self._sync_buffers = groups, sync_buffers
        self._averagers: list[Averager] = []
        self._gradients: GradientShards | None = None
        self._shards: ParameterShards | None = None

    def __getattr__(self, name: str) -> Any:
        layers = super().__getattr__("_layers")
        return layers if name in ("_layers", "_layer") else getattr(layers, name)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._gradients is not None:
            self._gradients.watch()
        for group in self._groups if self._sync_buffers else ():
            share_first("sync_buffers", self._layers.buffers(), group)
        return self._layers(*inputs, **kwargs)

    def get_all_parameters(
        self, convert2cpu: bool = False, with_freeze_param: bool = False
    ) -> None:
        """Give each rank the whole model until the next step. All ranks call it together."""
        if self._shards is not None:
            self._shards.fetch_all()
        if convert2cpu:
            self._layers.to("cpu")

    def set_state_dict(self, *args: Any, **kwargs: Any) -> tuple[list[str], list[str]]:
        keys = super().set_state_dict(*args, **kwargs)
        if self._shards is not None:
            self._shards.release_all()
        return keys

    set_dict = load_dict = set_state_dict

    def sharded_state_dict(self, structured_name_prefix: str = "") -> ShardedStateDict:
        self.get_all_parameters()
        return self._layers.sharded_state_dict(structured_name_prefix)


def _large_parameters(model: Layer, size: int, excluded: Sequence[str | int]) -> list[Tensor]:
    layers = model.sublayers(include_self=True)
    chosen = [each for each in layers if id(each) in excluded or type(each).__name__ in excluded]
    whole = {x for layer in chosen for x in layer.parameters()}
    return [x for x in model.parameters() if math.prod(x.dims) > size and x not in whole]


def group_sharded_parallel(
    model: Layer,
    optimizer: Any,
    level: str,
    scaler: Any = None,
    group: Group | None = None,
    offload: bool = False,
    sync_buffers: bool = False,
    buffer_max_size: int = 2**23,
    segment_size: int = 2**20,
    sync_comm: bool = False,
    dp_group: Group | None = None,
    exclude_layer: Sequence[str | int] | None = None,
) -> tuple[Any, Any, Any]:
    """The `model`, `optimizer` and `scaler` for data parallelism in which ranks share out memory.

    All start from the first rank's weights, and each takes its own part of every batch.

    Args:
        level: What a rank keeps only its share of: with "os" the optimizer's state, with "os_g" the
            gradients too, and with "p_g_os" the parameters too.
        group: The ranks that share it out; by default, all.
        offload: Whether the optimizer's state must be on the host. It is refused for a model that
            is not.
        sync_buffers: Whether each forward pass starts with the first rank's buffers.
        buffer_max_size: How many bytes of gradients go in one message, at level "os".
        segment_size: At level "p_g_os", all ranks keep a parameter of so many elements or fewer.
        sync_comm: It changes nothing, since no message overlaps other work.
        dp_group: Ranks of other such groups, which have this one's share and other data.
        exclude_layer: Names of classes, or ids of layers, whose parameters all ranks keep.
    """
    name = "group_sharded_parallel"
    if not isinstance(model, Layer) or not hasattr(optimizer, "_param_groups"):
        kinds = f"{type(model).__name__} and {type(optimizer).__name__}"
        raise AssertionError(f"{name}: expected a Layer and an Optimizer, got {kinds}")
    if level not in _LEVELS:
        raise AssertionError(f"{name}: level must be one of {_LEVELS}, got {level!r}")
    if offload and not all(x.place.is_cpu_place() for x in model.parameters()):
        raise NotImplementedError(f"{name}: oars keeps an optimizer's state beside its parameters")
    group = group or whole_job(name)
    groups = [group, dp_group] if dp_group else [group]
    if not all(each.is_member() for each in groups):
        raise ValueError(f"{name}: this rank is not in {[each.ranks for each in groups]}")
    sharded = GroupShardedOptimizerStage2(optimizer, group)
    wrapped, owners = GroupShardedModel(model, groups, sync_buffers), sharded._owners
    if level == "p_g_os" and group.channel is not None:
        large = _large_parameters(model, segment_size, exclude_layer or ())
        keepers = share_out([x for x in large if x not in owners and x.stop_gradient], group.nranks)
        keepers |= {x: owners[x] for x in large if x in owners}
        sharded._shards = wrapped._shards = ParameterShards(model, keepers, group)
    for x in model.parameters() + model.buffers():  # one by one: a large one is drawn on first use
        for each in groups:
            share_first(name, [x], each)
        if wrapped._shards is not None and x in wrapped._shards.owners:
            wrapped._shards.release(x)
    if level == "os":
        wrapped._averagers = [Averager(model, each, buffer_max_size) for each in groups]
    else:
        wrapped._gradients = GradientShards(model, owners, groups)
    optimizer.step = sharded.step  # a program may go on with the optimizer that it gave
    return wrapped, sharded, scaler and agreeing_scaler(scaler)


def save_group_sharded_model(
    model: Layer, output: str | os.PathLike[str], optimizer: Any = None
) -> None:
    """Write the whole state of `model` to model.pdmodel in the folder `output`, and that of
    `optimizer` to model.pdopt.

    All ranks call it. `paddle.load` reads the files, and any number of ranks can resume from them.
    """
    name, folder = "save_group_sharded_model", Path(output)
    if not isinstance(model, GroupShardedModel):
        raise ValueError(f"{name}: the model must come from group_sharded_parallel")
    if folder.is_file():
        raise AssertionError(f"{name}: {folder} is a file, and should be a folder")
    call, place = Call(name, model._groups[0]), (socket.gethostname(), folder.resolve())
    all_gather_object(places := list[Any](), place, call.group)
    writes = [places.index(each) == rank for rank, each in enumerate(places)]
    own = {} if optimizer is None else optimizer.state_dict()
    shares = call.exchange([own if is_writer else None for is_writer in writes])
    model.get_all_parameters()
    if writes[call.rank]:
        state = {key: value for share in shares for key, value in share.items()}
        if masters := {k: v for share in shares for k, v in share.get(MASTER_WEIGHTS, {}).items()}:
            state[MASTER_WEIGHTS] = masters
        with together():
            save(model.state_dict(), folder / "model.pdmodel")
            if optimizer is not None:
                save(state, folder / "model.pdopt")
    barrier(call.group)
