"""Post-training quantization, in the older interface. Hooks do the sampling."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars import layers
from _oars.engine.core.tensor import Tensor
from _oars.export.saving import save
from _oars.layers.base import Layer
from _oars.quantization import functions
from _oars.quantization.imperative.calibration import (
    SUPPORT_ACT_QUANTIZERS,
    SUPPORT_WT_QUANTIZERS,
    AbsmaxQuantizer,
    BaseQuantizer,
    KLQuantizer,
    PerChannelAbsmaxQuantizer,
)
from _oars.quantization.imperative.folding import fuse_layers
from _oars.quantization.imperative.layers import replacement_for
from _oars.quantization.imperative.qat import is_skipped, require_layer
from _oars.quantization.replacing import replace_sublayers

_SIMULATED = (layers.Conv2D, layers.Linear)
_MEASURED = """
    AdaptiveAvgPool2D AdaptiveMaxPool2D AvgPool2D BatchNorm2D Hardswish MaxPool2D ReLU ReLU6 Sigmoid
    Softmax Swish Tanh
"""
_SUPPORTED = (*_SIMULATED, functions.add, *(getattr(layers, name) for name in _MEASURED.split()))


def _is_among(layer: Any, kinds: tuple[type, ...]) -> bool:
    return layer in kinds or isinstance(layer, kinds)


class PTQRegistry:
    """Tells what `ImperativePTQ` does with a layer, or with a class of them."""

    @staticmethod
    def is_supported_layer(layer: Any) -> bool:
        """Whether its output is sampled."""
        return _is_among(layer, _SUPPORTED)

    @staticmethod
    def is_simulated_quant_layer(layer: Any) -> bool:
        """Whether its input and its weight are quantized."""
        return _is_among(layer, _SIMULATED)


class PTQConfig:
    """The quantizers of `ImperativePTQ`, of which each layer gets copies.

    Args:
        activation_quantizer: An `AbsmaxQuantizer`, a `HistQuantizer` or a `KLQuantizer`.
        weight_quantizer: An `AbsmaxQuantizer` or a `PerChannelAbsmaxQuantizer`.
    """

    def __init__(
        self, activation_quantizer: BaseQuantizer, weight_quantizer: BaseQuantizer
    ) -> None:
        if not isinstance(activation_quantizer, tuple(SUPPORT_ACT_QUANTIZERS)):
            raise AssertionError(f"PTQConfig: {activation_quantizer!r} is not for activations")
        if not isinstance(weight_quantizer, tuple(SUPPORT_WT_QUANTIZERS)):
            raise AssertionError(f"PTQConfig: {weight_quantizer!r} is not for weights")
        self.in_act_quantizer = copy.deepcopy(activation_quantizer)
        self.out_act_quantizer = copy.deepcopy(activation_quantizer)
        self.wt_quantizer = copy.deepcopy(weight_quantizer)
        self.quant_hook_handle: Any = None


default_ptq_config = PTQConfig(KLQuantizer(), PerChannelAbsmaxQuantizer())


def _sample(layer: Any, inputs: Sequence[Tensor], output: Tensor) -> None:
    if isinstance(layer, _SIMULATED):
        layer._quant_config.in_act_quantizer.sample_data(layer, inputs)
    layer._quant_config.out_act_quantizer.sample_data(layer, (output,))


def _calibrated(layer: Any) -> Layer | None:
    if (config := getattr(layer, "_quant_config", None)) is None:
        return None
    config.quant_hook_handle.remove()
    config.out_act_quantizer.cal_thresholds()
    inputs, weights = config.in_act_quantizer, config.wt_quantizer
    inputs.cal_thresholds()
    if not inputs.thresholds:  # it has no weight, or no sample reached it
        return layer
    weights.sample_data(layer, (layer.weight,))
    weights.cal_thresholds()
    quantized = replacement_for(layer)(
        layer,
        weights.quant_bits,
        inputs.quant_bits,
        weight_quantize_type="abs_max"
        if isinstance(weights, AbsmaxQuantizer)
        else "channel_wise_abs_max",
        activation_quantize_type="moving_average_abs_max",
    )
    quantized._fake_quant_input._scale.set_value(np.float32(inputs.thresholds[:1]))
    quantized._fake_quant_weight._scale.set_value(np.float32(weights.thresholds).ravel())
    return quantized.eval()


class ImperativePTQ:
    """Post-training quantization with the quantizers of `quant_config`: `quantize` a model, run
    that on some data, and `save_quantized_model`."""

    def __init__(self, quant_config: PTQConfig = default_ptq_config) -> None:
        if not isinstance(quant_config, PTQConfig):
            raise AssertionError(f"ImperativePTQ: expected a PTQConfig, got {quant_config!r}")
        self._quant_config = quant_config

    def quantize(
        self,
        model: Layer,
        inplace: bool = False,
        fuse: bool = False,
        fuse_list: Sequence[Sequence[str]] | None = None,
    ) -> Layer:
        """A copy of `model` or, if `inplace`, itself, which samples what its layers take and give.

        With `fuse`, each batch norm in `fuse_list`, a list of pairs of dotted paths, is first
        folded into the layer that comes before it in its pair.
        """
        require_layer(model, "ImperativePTQ.quantize")
        model = model if inplace else copy.deepcopy(model)
        if fuse:
            fuse_layers(model.eval(), fuse_list or (), inplace=True)
        for layer in model.sublayers():
            if _is_among(layer, _SUPPORTED) and not layer.sublayers() and not is_skipped(layer):
                config = layer._quant_config = copy.deepcopy(self._quant_config)
                config.quant_hook_handle = layer.register_forward_post_hook(_sample, prepend=True)
        return model

    def save_quantized_model(
        self, model: Layer, path: str, input_spec: Any = None, **config: Any
    ) -> None:
        """Make `model` quantize by its samples, and save it as `jit.save` does."""
        require_layer(model, "save_quantized_model")
        self._convert(model)
        save(model, path, input_spec, **config)

    def _convert(self, model: Layer) -> None:
        """Libraries call this by itself, to save methods other than `forward`."""
        replace_sublayers(model, _calibrated)
