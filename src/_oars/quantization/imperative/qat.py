"""Quantization-aware training, in the older interface."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from _oars.export.saving import save
from _oars.layers.base import Layer
from _oars.quantization import functions
from _oars.quantization.imperative.layers import REPLACEMENTS, Maker, Quantized, replacement_for
from _oars.quantization.imperative.peaks import (
    FakeQuantAbsMax,
    FakeQuantMAOutputScaleLayer,
    MAOutputScaleLayer,
)
from _oars.quantization.replacing import replace_sublayers
from _oars.quantization.statistics import MovingPeak
from _oars.utils.docstrings import arguments_of

_BY_NAME = {kind.__name__: kind for kind in REPLACEMENTS}
_WEIGHT_TYPES = ("abs_max", "channel_wise_abs_max", "lsq_weight", "channel_wise_lsq_weight")
_ACTIVATION_TYPES = ("moving_average_abs_max", "lsq_act")
_ARITHMETIC = (
    functions.add,
    functions.subtract,
    functions.multiply,
    functions.divide,
    functions.matmul,
)


def _require(what: str, value: Any, allowed: Sequence[Any]) -> None:
    if value not in allowed:
        raise AssertionError(f"ImperativeQuantAware: {what} must be in {allowed}, got {value!r}")


def require_layer(model: Any, caller: str) -> None:
    if not isinstance(model, Layer):
        raise AssertionError(f"{caller}: the model must be a Layer, got {type(model).__name__}")


def is_skipped(layer: Layer) -> bool:
    return getattr(layer, "skip_quant", False) is True


@arguments_of(Quantized)
class ImperativeQuantAware:
    """Makes a model simulate quantization as it trains. A layer with `skip_quant = True` does not.

    Args:
        quantizable_layer_type: The classes to quantize, or their names.
        activation_quantize_type: "moving_average_abs_max" or "lsq_act".
        fuse_conv_bn: Has no effect in Paddle, and so only warns.
        weight_preprocess_layer, act_preprocess_layer: A class of layer that comes before the
            quantization, such as PACT's clipping.
        weight_quantize_layer, act_quantize_layer: A class of layer that quantizes in place of
            that type.
        onnx_format: Whether to measure only the outputs of quantized layers, and not all.
    """

    def __init__(
        self,
        quantizable_layer_type: Sequence[str | type] = tuple(_BY_NAME),
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "moving_average_abs_max",
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        fuse_conv_bn: bool = False,
        weight_preprocess_layer: Maker = None,
        act_preprocess_layer: Maker = None,
        weight_quantize_layer: Maker = None,
        act_quantize_layer: Maker = None,
        onnx_format: bool = False,
    ) -> None:
        names = [getattr(each, "__name__", each) for each in quantizable_layer_type]
        for name in names:
            _require("each quantizable_layer_type", name, list(_BY_NAME))
        _require("weight_quantize_type", weight_quantize_type, _WEIGHT_TYPES)
        _require("activation_quantize_type", activation_quantize_type, _ACTIVATION_TYPES)
        _require("weight_bits", weight_bits, range(1, 17))
        _require("activation_bits", activation_bits, range(1, 17))
        if fuse_conv_bn:
            warnings.warn(
                "ImperativeQuantAware: fuse_conv_bn is ignored, as in Paddle", stacklevel=2
            )
        self._kinds = tuple(_BY_NAME[str(name)] for name in names)
        self._moving_rate, self._onnx_format = moving_rate, onnx_format
        self._options: dict[str, Any] = {
            "weight_bits": weight_bits,
            "activation_bits": activation_bits,
            "moving_rate": moving_rate,
            "weight_quantize_type": weight_quantize_type,
            "activation_quantize_type": activation_quantize_type,
            "weight_pre_layer": weight_preprocess_layer,
            "act_pre_layer": act_preprocess_layer,
            "weight_quant_layer": weight_quantize_layer,
            "act_quant_layer": act_quantize_layer,
        }

    def quantize(self, model: Layer) -> Layer:
        """Change `model` in place, and return it."""
        require_layer(model, "ImperativeQuantAware.quantize")
        replace_sublayers(model, self._quantized)
        replace_sublayers(model, self._measured)
        return model

    def _quantized(self, layer: Layer) -> Layer | None:
        if not isinstance(layer, self._kinds) or is_skipped(layer):
            return None
        return replacement_for(layer)(layer, **self._options)

    def _measured(self, layer: Layer) -> Layer | None:
        if not isinstance(layer, Quantized):
            if self._onnx_format or layer.sublayers():
                return None
            if isinstance(layer, FakeQuantAbsMax | MovingPeak):
                return layer
            if isinstance(layer, _ARITHMETIC):
                return FakeQuantMAOutputScaleLayer(layer)  # with its defaults, as in Paddle
        return MAOutputScaleLayer(layer, self._moving_rate)

    def save_quantized_model(
        self, layer: Layer, path: str, input_spec: Any = None, **config: Any
    ) -> None:
        """Save the model `layer` as `jit.save` does."""
        require_layer(layer, "save_quantized_model")
        save(layer, path, input_spec, **config)
