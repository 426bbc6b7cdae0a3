"""`QAT` and `PTQ`, which put quanters into a model and later fix their scales."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import Any

from _oars.layers.base import Layer
from _oars.quantization.base import BaseQuanter
from _oars.quantization.config import QuantConfig
from _oars.quantization.converted import ConvertibleQuantedLayer, LinearQuanterDequanter
from _oars.quantization.layers import ObserveWrapper
from _oars.quantization.replacing import replace_sublayers


class Quantization(ABC):
    """What `QAT` and `PTQ` share.

    Args:
        config: Says which quanters each layer gets. It is copied.
    """

    def __init__(self, config: QuantConfig) -> None:
        self._config = copy.deepcopy(config)

    @abstractmethod
    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """A copy of `model` with quanters or, if `inplace`, the model itself."""

    def _with_quanters(self, model: Layer) -> Layer:
        self._config._specify(model)
        self._convert_to_quant_layers(model, self._config)
        self._insert_activation_observers(model, self._config)
        return model

    def _convert_to_quant_layers(self, model: Layer, config: QuantConfig) -> None:
        def quanted(layer: Layer) -> Layer | None:
            chosen = config._get_config_by_layer(layer)
            kind = config.qat_layer_mappings.get(type(layer))
            return None if chosen is None or kind is None else kind(layer, chosen)

        replace_sublayers(model, quanted)

    def _insert_activation_observers(self, model: Layer, config: QuantConfig) -> None:
        def observed(layer: Layer) -> Layer | None:
            chosen = config._get_config_by_layer(layer)
            is_leaf = not layer._sub_layers or type(layer) in config.customized_leaves
            if is_leaf and chosen is not None and chosen.activation is not None:
                return ObserveWrapper(chosen.activation._instance(layer), layer)
            return layer if type(layer) in config.qat_layer_mappings.values() else None

        replace_sublayers(model, observed)

    def convert(self, model: Layer, inplace: bool = False, remain_weight: bool = False) -> Layer:
        """A model for inference, whose quanters have become operators with fixed scales.

        Args:
            model: What `quantize` gave, after training or calibration.
            inplace: Whether to change that model, and not a copy.
            remain_weight: Whether weights keep their values. Otherwise they hold their levels.
        """

        def converted(layer: Layer) -> Layer | None:
            if isinstance(layer, ConvertibleQuantedLayer):
                if not layer.converted and _has_weight_scales(layer):
                    layer._convert(remain_weight=remain_weight)
                return layer
            if isinstance(layer, BaseQuanter):
                return LinearQuanterDequanter.from_quanter(layer)
            return None

        model = model if inplace else copy.deepcopy(model)
        replace_sublayers(model, converted)
        return model

    def __repr__(self) -> str:
        return self._config.details()


def _has_weight_scales(layer: Any) -> bool:
    """As in Paddle, a layer whose weight was not measured is left as it is."""
    if not hasattr(layer, "weight_quanter"):
        return True
    return layer.weight_quanter is not None and layer.weight_quanter.scales() is not None


class QAT(Quantization):
    """Quantization-aware training: `quantize` a model, train that, and `convert` it."""

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """A copy of `model`, which must be in training mode, with quanters; or, if `inplace`, the
        model itself."""
        if not model.training:
            raise AssertionError("QAT.quantize: the model is in eval mode; call its train() first")
        return self._with_quanters(model if inplace else copy.deepcopy(model))


class PTQ(Quantization):
    """Post-training quantization: `quantize` a model, run that on some data, and `convert` it."""

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """A copy of `model`, which must be in eval mode, with observers; or, if `inplace`, the
        model itself."""
        if model.training:
            raise AssertionError("PTQ.quantize: the model is training; call its eval() first")
        return self._with_quanters(model if inplace else copy.deepcopy(model).eval())
