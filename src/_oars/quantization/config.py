"""Which quanters each layer of a model gets."""

from __future__ import annotations

import textwrap
from typing import Any, NamedTuple

from _oars.layers.base import Layer
from _oars.layers.conv import Conv2D
from _oars.layers.linear import Linear
from _oars.quantization.base import QuanterFactory
from _oars.quantization.layers import QuantedConv2D, QuantedLinear, QuanterStub, Stub

Factory = QuanterFactory | None

DEFAULT_QAT_LAYER_MAPPINGS: dict[type, type] = {
    Stub: QuanterStub,
    Linear: QuantedLinear,
    Conv2D: QuantedConv2D,
}


class SingleLayerConfig(NamedTuple):
    """The factories of a layer's quanters: `activation` for its input, and `weight`."""

    activation: Factory
    weight: Factory

    def __str__(self) -> str:
        return f"activation: {self.activation}\nweight: {self.weight}"


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _require_layer_types(caller: str, *kinds: Any) -> None:
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, Layer)):
            raise AssertionError(f"{caller}: expected a subclass of Layer, got {kind!r}")


class QuantConfig:
    """Says how to quantize each layer: by its name, or else its type, or else as its parent.

    Args:
        activation, weight: The factories of the quanters for all other layers' inputs and weights.
            None leaves those as they are.
    """

    def __init__(self, activation: Factory, weight: Factory) -> None:
        is_given = activation is not None or weight is not None
        self.global_config = SingleLayerConfig(activation, weight) if is_given else None
        self.qat_layer_mappings = dict(DEFAULT_QAT_LAYER_MAPPINGS)
        self.customized_leaves: list[type] = []
        self._prefix2config: dict[str, SingleLayerConfig] = {}
        self._type2config: dict[type, SingleLayerConfig] = {}
        self._layer2config: dict[Layer, SingleLayerConfig] = {}
        self._model: Layer | None = None

    @property
    def default_qat_layer_mapping(self) -> dict[type, type]:
        return DEFAULT_QAT_LAYER_MAPPINGS

    def add_layer_config(
        self, layer: Layer | list[Layer], activation: Factory = None, weight: Factory = None
    ) -> None:
        """Choose the factories `activation` and `weight` for a `layer`, or for a list of them."""
        self.add_name_config([each.full_name() for each in _listed(layer)], activation, weight)

    def add_name_config(
        self, layer_name: str | list[str], activation: Factory = None, weight: Factory = None
    ) -> None:
        """As `add_layer_config`, by what a layer's `full_name` gives."""
        chosen = SingleLayerConfig(activation, weight)
        self._prefix2config |= dict.fromkeys(_listed(layer_name), chosen)

    def add_type_config(
        self, layer_type: type | list[type], activation: Factory = None, weight: Factory = None
    ) -> None:
        """As `add_layer_config`, for the layers of exactly that class."""
        chosen = SingleLayerConfig(activation, weight)
        self._type2config |= dict.fromkeys(_listed(layer_type), chosen)

    def add_qat_layer_mapping(self, source: type, target: type) -> None:
        """Replace each layer of the class `source` by `target(layer, its config)`."""
        _require_layer_types("add_qat_layer_mapping", source, target)
        self.qat_layer_mappings[source] = target

    def add_customized_leaf(self, layer_type: type) -> None:
        """Observe the input of each layer of this class, and not those of its sublayers."""
        self.customized_leaves.append(layer_type)

    def _specify(self, model: Layer) -> None:
        self._model, self._layer2config = model, {}
        for parent in model.modules():
            inherited = self._layer2config.get(parent, self.global_config)
            for layer in parent.children():
                by_type = self._type2config.get(type(layer), inherited)
                if (chosen := self._prefix2config.get(layer.full_name(), by_type)) is not None:
                    self._layer2config[layer] = chosen

    def _get_config_by_layer(self, layer: Layer) -> SingleLayerConfig | None:
        return self._layer2config.get(layer)

    def _is_quantifiable(self, layer: Layer) -> bool:
        return layer in self._layer2config

    def details(self) -> str:
        """The layers of the model that was last quantized, each with its factories."""
        return str(self) if self._model is None else self._described(self._model)

    def _described(self, model: Layer) -> str:
        lines = [
            f"({name}): {self._described(layer)}, {self._layer2config[layer]}"
            for name, layer in model.named_children()
            if layer in self._layer2config
        ]
        inside = "\n" + textwrap.indent("\n".join(lines), "  ") + "\n" if lines else ""
        return f"{type(model).__name__}({inside})"

    def __str__(self) -> str:
        tables = {"type": self._type2config, "prefix": self._prefix2config}
        others = (f"Layer {by} config:\n{table}\n" for by, table in tables.items() if table)
        return f"Global config:\n{self.global_config}\n{''.join(others)}"
