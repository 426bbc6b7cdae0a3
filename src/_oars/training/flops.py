"""Counts a network's arithmetic as Paddle does: a multiply with its add is one operation."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.ops import to_tensor, zeros
from _oars.training.summary import element_count, run_observed, shapes_in, stand_ins
from _oars.training.table import Table

Counter = Callable[
    [Any, Any, Any], None
]  # adds to `total_ops` of the layer, from inputs and output


def _per_output(cost: Callable[[Any, Tensor, Tensor], int]) -> Counter:
    def count(layer: Any, inputs: Any, output: Tensor) -> None:
        layer.total_ops += output.array.size * cost(layer, inputs[0], output)

    return count


def _convolution(layer: Any, x: Tensor, y: Tensor) -> int:
    taps = layer._in_channels // layer._groups * math.prod(layer.weight.dims[2:])
    return taps + (layer.bias is not None)


def _adaptive_pool(layer: Any, x: Tensor, y: Tensor) -> int:
    return math.prod(before // after for before, after in zip(x.dims, y.dims)) + 1


_COSTS: list[tuple[tuple[type, ...], Callable[[Any, Tensor, Tensor], int]]] = [
    ((nn.Conv1D, nn.Conv2D, nn.Conv3D), _convolution),
    ((nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose), _convolution),
    ((nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D), _adaptive_pool),
    ((nn.Linear,), lambda layer, x, y: x.dims[-1]),
    ((nn.BatchNorm, nn.BatchNorm2D), lambda *_: 2),
    ((nn.LeakyReLU, nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D), lambda *_: 1),
    ((nn.ReLU, nn.ReLU6, nn.Dropout), lambda *_: 0),
]
register_hooks = {kind: _per_output(cost) for kinds, cost in _COSTS for kind in kinds}


def count_parameters(layer: Any, inputs: Any, output: Any) -> None:
    """A forward hook that fills the layer's buffer `total_params`."""
    layer.total_params[0] = element_count(layer.parameters())


def count_io_info(layer: nn.Layer, inputs: Any, output: Any) -> None:
    """A forward hook that keeps the shapes of the first input and output as buffers."""
    first = output[0] if isinstance(output, list | tuple) else output
    layer.register_buffer("input_shape", to_tensor(inputs[0].shape))
    layer.register_buffer("output_shape", to_tensor(first.shape))


def flops(
    net: nn.Layer,
    input_size: Any,
    custom_ops: Mapping[type, Counter] | None = None,
    print_detail: bool = False,
) -> int:
    """The operations in one pass of `net` over an input of the shape `input_size`.

    Args:
        custom_ops: From a layer's class to a function of the layer, its inputs and its output,
            which adds to `layer.total_ops`. Classes with no rule count as 0, and are listed.
        print_detail: Whether to print a row for each layer.

    >>> oars.flops(oars.nn.Linear(3, 2), [5, 3])
    Total Flops: 30     Total Params: 8
    30
    """
    if not isinstance(net, nn.Layer):
        raise TypeError(f"flops: net must be a Layer, got {type(net).__name__}")
    counters = register_hooks | dict(custom_ops or {})
    table = Table(["Layer", "Input", "Output", "Parameters", "Flops"])
    counts, uncounted = [], set()

    def count(layer: nn.Layer, given: Any, result: Any) -> None:
        if layer.sublayers():
            return
        layer.total_ops = zeros([1], "int64")
        try:
            if type(layer) in counters:
                counters[type(layer)](layer, given, result)
            else:
                uncounted.add(type(layer).__name__)
            counts.append(int(layer.total_ops))
        finally:
            del layer.total_ops
        size = element_count(layer.parameters())
        table.add_row([layer.full_name(), shapes_in(given), shapes_in(result), size, counts[-1]])

    run_observed(net, [stand_ins(input_size)], count)
    if print_detail:
        table.print_table()
    if uncounted:
        print("Counted as 0, for lack of a rule:", ", ".join(sorted(uncounted)))
    print(f"Total Flops: {sum(counts)}     Total Params: {element_count(net.parameters())}")
    return sum(counts)
