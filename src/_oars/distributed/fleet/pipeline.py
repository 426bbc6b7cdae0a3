"""A model that is written as a pipeline, run as one stage."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from _oars.distributed.fleet.recompute import in_turn, recompute
from _oars.layers.base import Layer
from _oars.layers.containers import LayerDict


class LayerDesc:
    """A layer's class, and the arguments with which a pipeline will build it."""

    def __init__(self, layer_func: type[Layer], *inputs: Any, **kwargs: Any) -> None:
        if not (isinstance(layer_func, type) and issubclass(layer_func, Layer)):
            raise TypeError(f"LayerDesc: expected a subclass of Layer, got {layer_func!r}")
        self.layer_func, self.inputs, self.kwargs = layer_func, inputs, kwargs

    def build_layer(self, **extra_kwargs: Any) -> Layer:
        return self.layer_func(*self.inputs, **self.kwargs | extra_kwargs)


class SharedLayerDesc(LayerDesc):
    """All that have one `key` are one layer. `forward_func(layer, x)` replaces its call here."""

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
        is_one = isinstance(shared_weight_attr, str)
        self.shared_weight_attr = [shared_weight_attr] if is_one else shared_weight_attr


class PipelineLayer(Layer):
    """Calls `layers` in turn, each on the last one's result: layers, descriptions or functions.

    `num_stages`, or the "pipe" size of `topology`, must be 1. With a `recompute_interval`, each
    run of so many layers is recomputed in the backward pass. `loss_fn` is kept for the trainer.
    """

    _num_stages = _num_virtual_pipeline_stages = 1
    _stage_id, _use_dualpipev = 0, False

    def __init__(
        self,
        layers: Iterable[Any],
        num_stages: int | None = None,
        topology: Any = None,
        loss_fn: Any = None,
        seg_method: str | list[int] = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: dict[str, Any] | None = None,
        num_virtual_pipeline_stages: int | None = None,
        use_cudagraph: bool = False,
        use_dualpipev: bool = False,
    ) -> None:
        super().__init__()
        stages = num_stages or (topology.get_dim_size("pipe") if topology else 1)
        if stages > 1 or (num_virtual_pipeline_stages or 1) > 1 or use_dualpipev:
            raise NotImplementedError("PipelineLayer: oars runs a pipeline as one stage only")
        self._loss_fn = loss_fn if isinstance(loss_fn, list) else [loss_fn]
        self._topo, self._recompute_interval = topology, recompute_interval
        self._layers_desc, self.shared_layers = list(layers), LayerDict()
        self.run_function = [self._built(*each) for each in enumerate(self._layers_desc)]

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
        return 1

    def get_stage_from_index(self, layer_idx: int) -> int:
        return 0

    get_num_virtual_stages = get_num_stages

    def forward(self, input: Any, chunk_id: int | None = None) -> Any:
        steps, interval = self.run_function, self._recompute_interval
        if not interval:
            return in_turn(steps, input)
        for start in range(0, len(steps), interval):
            input = recompute(functools.partial(in_turn, steps[start : start + interval]), input)
        return input
