"""Pruning a model's weights, and training so that they stay pruned."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Program, is_recording
from _oars.layers.base import Layer
from _oars.ops import ones_like, to_tensor
from _oars.pruning.masks import MaskAlgo, create_mask
from _oars.utils.interrupts import uninterrupted

Pruning = Callable[[np.ndarray, int, int, MaskAlgo, str], tuple[np.ndarray, np.ndarray]]

_WORD_START = re.compile("(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")  # as in a layer's name
_MASK = "asp_mask"  # a parameter's attribute, and the end of its key in a state dict


def _default_pruning(
    weight: np.ndarray, m: int, n: int, algo: MaskAlgo, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """The groups lie along the inputs, which is the axis that a product sums."""
    if weight.ndim in (2, 4) and weight.shape[weight.ndim // 4] < m:
        warnings.warn(f"prune_model: {name} has under {m} inputs, so it stays dense", stacklevel=3)
        return weight, np.ones_like(weight)
    mask = create_mask(weight.T, algo, n, m).T
    return weight * mask, mask


# By the name of a parameter, of a layer, or of a kind of layer.
supported_layers_and_prune_func_map: dict[str, Pruning] = dict.fromkeys(
    ("fc", "linear", "conv2d"), _default_pruning
)
_excluded: WeakKeyDictionary[Program, list[str]] = WeakKeyDictionary()


def add_supported_layer(layer: str | Layer | type, pruning_func: Pruning | None = None) -> None:
    """Have `prune_model` prune the weights of other layers than `Linear` and `Conv2D`.

    Args:
        layer: A class of layer, an instance of it, or the name of a layer or a parameter.
        pruning_func: From `(weight, m, n, mask_algo, name)`, where the weight is an array, to the
            pruned weight and its mask. By default as for a `Linear`.
    """
    kind = layer if isinstance(layer, str | type) else type(layer)
    name = kind if isinstance(kind, str) else _WORD_START.sub("_", kind.__name__).lower()
    supported_layers_and_prune_func_map[name] = pruning_func or _default_pruning


def set_excluded_layers(param_names: Iterable[str], main_program: Program | None = None) -> None:
    """Do not prune a parameter whose name contains any of `param_names`.

    This holds for `main_program`; by default for the current one, which eager layers go by too.
    """
    names = [param_names] if isinstance(param_names, str) else param_names
    _excluded.setdefault(main_program or Mode.main, []).extend(names)


def reset_excluded_layers(main_program: Program | None = None) -> None:
    """Undo `set_excluded_layers` for `main_program`, or by default for all Programs."""
    for program in list(_excluded) if main_program is None else [main_program]:
        _excluded.pop(program, None)


def _pruning_of(name: str, program: Program) -> Pruning | None:
    if any(part in name for part in _excluded.get(program, ())):
        return None
    layer, _, role = name.partition(".")
    keys = [name, layer, layer.rpartition("_")[0]] if "w_" in role else [name]
    return next(filter(None, map(supported_layers_and_prune_func_map.get, keys)), None)


def prune_model(
    model: Layer | Program,
    n: int = 2,
    m: int = 4,
    mask_algo: str = "mask_1d",
    with_mask: bool = True,
) -> dict[str, np.ndarray]:
    """Set some of each weight's elements to zero, and give the masks, by the parameters' names.

    Args:
        model: A layer or a Program. As in Paddle, its weights are known by their names.
        n, m: Of each `m` neighbours along the inputs, `n` become zero.
        mask_algo: "mask_1d"; or, so that this holds along the outputs too, "mask_2d_greedy" or
            "mask_2d_best", which keep `n` of each `m`.
        with_mask: Whether an optimizer from `decorate` is to hold them at zero.

    >>> layer = oars.nn.Linear(8, 3)
    >>> masks = oars.incubate.asp.prune_model(layer)
    >>> oars.incubate.asp.calculate_density(layer.weight.numpy())
    0.5
    """
    if mask_algo not in (names := [each.name.lower() for each in MaskAlgo]):
        raise AssertionError(f"prune_model: mask_algo must be one of {names}, got {mask_algo!r}")
    if not isinstance(model, Layer | Program):
        raise TypeError(f"prune_model: expected a Layer or a Program, got {type(model).__name__}")
    program, masks = model if isinstance(model, Program) else Mode.main, {}
    with switched(recording=False, grad_enabled=False):
        for weight in model.parameters() if isinstance(model, Layer) else model.all_parameters():
            if prune := _pruning_of(name := weight.name, program):
                values = (weight.astype("float32") if weight.dtype.is_half else weight).numpy()
                values, masks[name] = prune(values, m, n, MaskAlgo[mask_algo.upper()], name)
                weight.set_value(_like(weight, values))
                if with_mask:
                    setattr(weight, _MASK, _like(weight, masks[name]))
    return masks


def _like(weight: Tensor, data: Any) -> Tensor:
    return to_tensor(data, place=weight.place).astype(weight.dtype)


def _apply_masks(weights: Iterable[Tensor]) -> None:
    with switched(grad_enabled=False, autocast=None):
        for weight in weights:
            if (mask := getattr(weight, _MASK, None)) is not None:
                weight.set_value(weight * _like(weight, mask))


class OptimizerWithSparsityGuarantee:
    """Acts as `optimizer`, but after each step sets the pruned elements to zero again."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_optimizer"), name)

    def step(self) -> None:
        """Take a step, and apply the masks."""
        with uninterrupted():
            self._optimizer.step()
            _apply_masks(self._optimizer._all_parameters())

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> Any:
        """The optimizer's `minimize`, followed by the masks."""
        result = self._optimizer.minimize(loss, startup_program, parameter_list, no_grad_set)
        weights = [weight for weight, _ in result[1]]
        if is_recording():
            call = Mode.main.append(_apply_masks, (weights,), {})
            call.has_effect, call.optimizer = True, self._optimizer
        else:
            _apply_masks(weights)
        return result

    def _prunable(self) -> dict[str, Tensor]:
        weights = self._optimizer._all_parameters()
        chosen = (x for x in weights if hasattr(x, _MASK) or _pruning_of(x.name, Mode.main))
        return {f"{x.name}.{_MASK}": x for x in chosen}

    def state_dict(self) -> dict[str, Any]:
        """The optimizer's state, and the masks."""
        masks = {key: getattr(x, _MASK, ones_like(x)) for key, x in self._prunable().items()}
        return self._optimizer.state_dict() | masks

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        weights = self._prunable()
        if missing := [key for key in weights if key not in state_dict]:
            raise AssertionError(f"set_state_dict: the state lacks the mask {missing[0]}")
        rest = {key: value for key, value in state_dict.items() if not key.endswith(_MASK)}
        self._optimizer.set_state_dict(rest)
        for key, weight in weights.items():
            setattr(weight, _MASK, _like(weight, state_dict[key]))


def decorate(optimizer: Any) -> OptimizerWithSparsityGuarantee:
    """A wrapper of `optimizer`, whose steps leave at zero what `prune_model` has set to zero."""
    return OptimizerWithSparsityGuarantee(optimizer)
