"""`decorate`, which keeps a model's weights in half precision."""

from __future__ import annotations

import functools
from typing import Any

from _oars.amp.auto_cast import amp_global_state
from _oars.amp.policy import checked_dtype, checked_level, dtype_label
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import FLOATS, DType, DTypeLike, as_dtype, float16
from _oars.layers.base import Layer
from _oars.layers.batch_norm import _BatchNormBase
from _oars.layers.norm import LayerNorm, _InstanceNormBase


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [] if values is None else [values]


def _exclude(layers: list[Layer], excluded: list[Any]) -> None:
    """A layer is excluded with all that it holds, and a class by itself."""
    kinds = tuple(x for x in excluded if isinstance(x, type) and issubclass(x, Layer))
    chosen = [layer for layer in layers if isinstance(layer, kinds)]
    for each in (x for x in excluded if x not in kinds):
        if not isinstance(each, Layer):
            raise TypeError(f"decorate: excluded_layers must be Layers or classes, got {each!r}")
        chosen += each.sublayers(include_self=True)
    for layer in chosen:
        layer._cast_to_low_precision = False


def _keeps_float32(layer: Layer, dtype: DType) -> bool:
    return (
        not getattr(layer, "_cast_to_low_precision", True)
        or isinstance(layer, _BatchNormBase)
        or (dtype is float16 and isinstance(layer, LayerNorm | _InstanceNormBase))
    )


def _saved_as(dtype: DType, state: dict[str, Any]) -> None:
    with switched(recording=False, grad_enabled=False):
        for key, tensor in state.items():
            if tensor.dtype is not dtype and tensor.dtype in FLOATS:
                state[key] = tensor.astype(dtype)
                state[key].name = tensor.name


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """Prepare models for `auto_cast`, and return them, with the optimizers if any are given.

    The parameters and buffers are cast to `dtype` in place, but for those of batch norms and, in
    float16, of layer and instance norms.

    Args:
        models, optimizers: One, or a list of them.
        level: Only "O2" changes anything.
        master_weight: Unless False, the optimizers update a float32 copy of each weight.
        save_dtype: The dtype in which `state_dict` gives the floats; by default their own.
        master_grad: Whether `.grad` adds up in float32.
        excluded_layers: Layers, or their classes, that stay in float32.

    >>> oars.amp.decorate(oars.nn.Linear(1, 1), level="O2", dtype="bfloat16").weight.dtype
    paddle.bfloat16
    """
    level, dtype = checked_level("decorate", level), checked_dtype("decorate", dtype)
    given = models if optimizers is None else (models, optimizers)
    if level != "O2":
        return given
    if strays := [each for each in _listed(models) if not isinstance(each, Layer)]:
        raise TypeError(f"decorate: models must be Layers, got {type(strays[0]).__name__}")
    if strays := [each for each in _listed(optimizers) if not hasattr(each, "step")]:
        raise TypeError(f"decorate: optimizers must be Optimizers, got {type(strays[0]).__name__}")
    if save_dtype is not None and dtype_label(save_dtype) not in {each.label for each in FLOATS}:
        raise ValueError(f"decorate: save_dtype must be a floating-point type, got {save_dtype}")
    layers = [layer for model in _listed(models) for layer in model.sublayers(include_self=True)]
    _exclude(layers, _listed(excluded_layers))
    for layer in layers:
        if not _keeps_float32(layer, dtype):
            layer._cast_own(dtype, floats_only=True)
        if save_dtype is not None:
            layer.register_state_dict_hook(functools.partial(_saved_as, as_dtype(save_dtype)))
        for parameter in layer.parameters(False) if master_grad else ():
            vars(parameter)["_has_master_grad"] = amp_global_state().use_master_grad = True
    for optimizer in _listed(optimizers):
        getattr(optimizer, "_inner_opt", optimizer)._multi_precision = master_weight is not False
    return given
