"""A model that is a list of layers, of which each stage of a pipeline builds its own run."""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from _oars.communication.groups import Group, new_group
from _oars.communication.topology import CommunicateTopology, hybrid_group
from _oars.distributed.fleet.allreduce import fused_allreduce_gradients_with_group
from _oars.distributed.fleet.recompute import in_turn, recompute
from _oars.distributed.parallel import share_first
from _oars.layers.base import Layer
from _oars.layers.containers import LayerDict


class LayerDesc:
    """The class `layer_func`, and the arguments with which a pipeline's stage will build it."""

    def __init__(self, layer_func: type[Layer], *inputs: Any, **kwargs: Any) -> None:
        if not (isinstance(layer_func, type) and issubclass(layer_func, Layer)):
            raise TypeError(f"LayerDesc: expected a subclass of Layer, got {layer_func!r}")
        self.layer_func, self.inputs, self.kwargs = layer_func, inputs, kwargs

    def build_layer(self, **extra_kwargs: Any) -> Layer:
        return self.layer_func(*self.inputs, **self.kwargs | extra_kwargs)


class SharedLayerDesc(LayerDesc):
    """All that have one `key` are one layer. `forward_func(layer, x)` replaces its call here.

    Each stage has its own copy, in which the weights that `shared_weight_attr` names stay equal.
    """

    def __init__(
        self,
        key: str,
        layer_func: type[Layer],
        forward_func: Callable[..., Any] | None = None,
        shared_weight_attr: str | list[str] = "weight",
        *inputs: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(layer_func, *inputs, **kwargs)
        self.layer_name, self.forward_func = key, forward_func
        names = shared_weight_attr
        self.shared_weight_attr = [names] if isinstance(names, str) else list(names)


def _name_of(item: Any) -> str:
    kind = item.layer_func if isinstance(item, LayerDesc) else item
    return getattr(kind, "__name__", type(kind).__name__)


def _boundaries(items: Sequence[Any], stages: int, method: str | list[int]) -> list[int]:
    """Where each stage starts, and where the last one ends."""
    if isinstance(method, list):
        starts = method[:stages] if len(method) in (stages, stages + 1) else []
    elif method == "uniform" or stages == 1:  # the last stages take what is left over
        size, rest = divmod(len(items), stages)
        starts = [n * size + max(n - (stages - rest), 0) for n in range(stages)]
    else:
        pattern = re.compile(method.removeprefix("layer:"), re.IGNORECASE)
        ends = [n + 1 for n, item in enumerate(items) if pattern.search(_name_of(item))]
        size, rest = divmod(len(ends), stages)
        starts = [0, *ends[size - 1 : -1 : size]] if size and not rest else []
    bounds = [*starts, len(items)]
    if bounds[0] or not starts or any(a >= b for a, b in itertools.pairwise(bounds)):
        raise ValueError(
            f"PipelineLayer: seg_method {method!r} does not cut these {len(items)} layers into "
            f"{stages} stages"
        )
    return bounds


class PipelineLayer(Layer):
    """This rank's stage of a model that calls `layers` in turn, each on the last one's result.

    Args:
        layers: Layers, functions, or a `LayerDesc` for each that only its own stage should build.
        num_stages, topology: How many stages there are; by default, fleet's `pp_degree`.
        loss_fn: Takes the last result and the labels, for `train_batch`. It may be a list.
        seg_method: "uniform" for equally many layers in each stage; "layer:Block" for equally many
            of those whose class matches that pattern; or the position at which each stage starts.
        recompute_interval: If not 0, each run of so many layers is recomputed in the backward pass.
        recompute_ctx, use_cudagraph: These change no result.
        num_virtual_pipeline_stages, use_dualpipev: Interleaved schedules, which are refused.
    """

    _num_virtual_pipeline_stages, _use_dualpipev = 1, False

    def __init__(
        self,
        layers: Iterable[Any],
        num_stages: int | None = None,
        topology: CommunicateTopology | None = None,
        loss_fn: Any = None,
        seg_method: str | list[int] = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: dict[str, Any] | None = None,
        num_virtual_pipeline_stages: int | None = None,
        use_cudagraph: bool = False,
        use_dualpipev: bool = False,
    ) -> None:
        super().__init__()
        if (num_virtual_pipeline_stages or 1) > 1 or use_dualpipev:
            raise NotImplementedError("PipelineLayer: oars gives each rank one stage, not several")
        hcg = hybrid_group()
        self._topo = topology or hcg.topology()
        self._num_stages = stages = self._topo.get_dim("pipe")
        if num_stages not in (None, stages):
            raise ValueError(
                f"PipelineLayer: num_stages is {num_stages}, but pp_degree is {stages}"
            )
        self._stage_id = stage = self._topo.get_coord(hcg.global_rank).pipe if stages > 1 else 0
        self._loss_fn = loss_fn if isinstance(loss_fn, list) else [loss_fn]
        self._layers_desc, self.shared_layers = list(layers), LayerDict()
        self._num_layers, self._recompute_interval = len(self._layers_desc), recompute_interval
        self.segment_parts = _boundaries(self._layers_desc, stages, seg_method)
        self._start_pos, self._end_pos = self.segment_parts[stage : stage + 2]
        own = range(self._start_pos, self._end_pos)
        self.run_function = [self._built(n, self._layers_desc[n]) for n in own]
        self._tied = list(self._ties())
        self._synchronize_shared_weights()

    def _ties(self) -> Iterable[tuple[list[Any], Group]]:
        """The weights that this stage shares with others, each with the ranks that have it."""
        uses: dict[str, dict[int, SharedLayerDesc]] = {}
        for position, item in enumerate(self._layers_desc):
            if isinstance(item, SharedLayerDesc):
                stage = self.get_stage_from_index(position)
                uses.setdefault(item.layer_name, {}).setdefault(stage, item)
        for key, stages in uses.items():
            names = set.intersection(*(set(each.shared_weight_attr) for each in stages.values()))
            for line in self._topo.get_comm_list("pipe") if len(stages) > 1 else ():
                if (group := new_group([line[stage] for stage in stages])).is_member():
                    yield [getattr(self.shared_layers[key], x) for x in sorted(names)], group

    def _synchronize_shared_weights(self) -> None:
        for weights, group in self._tied:
            share_first("PipelineLayer", weights, group)
            for weight in weights:
                weight.is_firstly_shared = group.rank == 0  # a global norm counts it there alone

    def allreduce_shared_weight_gradients(self) -> None:
        """Sum the gradient of each shared weight over the stages that have it."""
        for weights, group in self._tied:
            fused_allreduce_gradients_with_group(weights, group, scale=1.0)

    def _built(self, position: int, item: Any) -> Callable[..., Any]:
        if isinstance(item, SharedLayerDesc):
            if item.layer_name not in self.shared_layers:
                self.shared_layers[item.layer_name] = item.build_layer()
            layer = self.shared_layers[item.layer_name]
            return functools.partial(item.forward_func, layer) if item.forward_func else layer
        step = item.build_layer() if isinstance(item, LayerDesc) else item
        if isinstance(step, Layer):
            self.add_sublayer(str(position), step)
        return step

    def get_num_stages(self) -> int:
        return self._num_stages

    def get_num_virtual_stages(self) -> int:
        return 1

    def get_stage_from_index(self, layer_idx: int) -> int:
        """The stage that has the layer at that position."""
        return bisect.bisect_right(self.segment_parts, layer_idx) - 1

    def forward(self, input: Any, chunk_id: int | None = None) -> Any:
        steps, interval = self.run_function, self._recompute_interval
        if not interval:
            return in_turn(steps, input)
        for start in range(0, len(steps), interval):
            input = recompute(functools.partial(in_turn, steps[start : start + interval]), input)
        return input
