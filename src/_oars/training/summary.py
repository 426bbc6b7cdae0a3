"""A table of a network's layers, with their shapes and parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves
from _oars.layers.base import Layer
from _oars.layers.parameter import Parameter
from _oars.ops import zeros
from _oars.programs.input_spec import InputSpec
from _oars.training.table import Table


def element_count(parameters: Iterable[Parameter]) -> int:
    return sum(each.array.size for each in parameters)


def shapes_in(values: Any) -> str:
    return ", ".join(str(list(each.dims)) for each in leaves(values) if isinstance(each, Tensor))


def stand_ins(size: Any, dtype: Any = None) -> Any:
    """Zeros for a shape or an InputSpec, or a list for a list of those. An unknown size is 1."""
    if isinstance(size, InputSpec):
        return stand_ins(size.shape, dtype or size.dtype)
    sizes = size if isinstance(size, list | tuple) else [size]
    if any(isinstance(each, list | tuple | InputSpec) for each in sizes):
        dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * len(sizes)
        if len(dtypes) != len(sizes):
            raise ValueError(f"got {len(dtypes)} dtypes for {len(sizes)} inputs")
        return list(map(stand_ins, sizes, dtypes))
    with switched(recording=False):
        shape = [1 if each in (None, -1) else each for each in sizes]
        return zeros(shape, dtype[0] if isinstance(dtype, list | tuple) else dtype)


def run_observed(
    net: Layer, inputs: Sequence[Any], observe: Callable[[Layer, Any, Any], None]
) -> None:
    """Run `net` in eval mode, call `observe` after each layer, and leave all as it was."""
    with ExitStack() as undo, switched(recording=False, grad_enabled=False):
        for layer in net.sublayers(include_self=True):
            undo.callback(setattr, layer, "training", layer.training)
            undo.callback(layer.register_forward_post_hook(observe).remove)
        net.eval()
        net(*inputs)


def summary(
    net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Print the shapes in each layer of `net`, and count its parameters.

    Args:
        input_size: The shape or InputSpec of zeros to run it on, or a list with one for each
            input. A size of None or -1 is taken as 1.
        dtypes: The dtype of those zeros, or one for each input.
        input: What to run it on instead.

    >>> oars.summary(oars.nn.Linear(3, 2), (None, 3))
    Layer   Input   Output  Parameters
    ------  ------  ------  ----------
    Linear  [1, 3]  [1, 2]  8
    ------  ------  ------  ----------
    Total params: 8
    Trainable params: 8
    Non-trainable params: 0
    {'total_params': 8, 'trainable_params': 8}
    """
    if input is not None:
        inputs = [input]
    elif input_size is not None:
        made = stand_ins(input_size, dtypes)
        inputs = made if isinstance(made, list) else [made]
    else:
        raise ValueError("summary: give input_size or input")
    table = Table(["Layer", "Input", "Output", "Parameters"])
    paths = {id(layer): f"{path}: " for path, layer in net.named_sublayers()}

    def add_row(layer: Layer, given: Any, result: Any) -> None:
        own = element_count(layer.parameters(include_sublayers=False))
        if own or not layer.sublayers():
            title = paths.get(id(layer), "") + type(layer).__name__
            table.add_row([title, shapes_in(given), shapes_in(result), f"{own:,}"])

    run_observed(net, inputs, add_row)
    total = element_count(net.parameters())
    trainable = element_count(each for each in net.parameters() if each.trainable)
    table.print_table()
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}")
    print(f"Non-trainable params: {total - trainable:,}")
    return {"total_params": total, "trainable_params": trainable}
