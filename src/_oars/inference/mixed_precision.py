"""Rewrites a saved model, so that its products and convolutions are in a half type."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DType, bfloat16, float16, float32
from _oars.engine.runtime.trees import leaves
from _oars.export.loading import load_program
from _oars.export.static_saving import as_model
from _oars.formats.model import Block, Id, Model, Operator, Type
from _oars.formats.model_files import PathLike, read_model, write_weights
from _oars.formats.pir import write_pir
from _oars.inference.enums import PlaceType, PrecisionType
from _oars.utils.files import replacing, together

_HALVES = {PrecisionType.Half: float16, PrecisionType.Bfloat16: bfloat16}
_PRODUCTS = {"conv2d", "conv2d_transpose", "conv3d", "depthwise_conv2d", "matmul"}


class _Narrowing:
    def __init__(self, model: Model, half: DType) -> None:
        self.model, self.half = model, half
        self._weights = {value: name for name, value in model.parameters.items()}
        self._narrowed: dict[Id, Id] = {}

    def _is_single(self, value: Id | None) -> bool:
        found = None if value is None else self.model.types[value]
        return isinstance(found, Type) and found.dtype is float32

    def _twin(self, value: Id) -> Id:
        types = self.model.types
        types[twin := len(types) + 1] = Type(self.model.type_of(value).dims, self.half)
        return twin

    def read(self, value: Any, operators: list[Operator]) -> Any:
        """`value` in the half type, after these `operators`, to which a cast may be added."""
        if not self._is_single(value):
            return value
        if value in self._weights:
            return self._narrowed.get(value) or self._narrowed.setdefault(value, self._twin(value))
        operators.append(
            Operator("cast", [value], [twin := self._twin(value)], {"dtype": self.half})
        )
        return twin

    def written(self, value: Any, operators: list[Operator]) -> Any:
        """What to make in place of `value`, before these `operators`, which then widen it."""
        if not self._is_single(value):
            return value
        operators.append(Operator("cast", [twin := self._twin(value)], [value], {"dtype": float32}))
        return twin

    def _overflows(self, value: Id) -> bool:
        if self.half is bfloat16 or value not in self._weights:
            return False
        return np.abs(self.model.weights[self._weights[value]]).max(initial=0) > np.finfo("e").max

    def narrow(self, block: Block, names: Collection[str]) -> None:
        operators, block.operators = block.operators, []
        for operator in operators:
            after: list[Operator] = []
            for inner in operator.blocks:
                self.narrow(inner, names)
            if operator.name in names and not any(map(self._overflows, operator.reads())):
                inputs = [self.read(each, block.operators) for each in operator.inputs]
                if inputs != operator.inputs:
                    operator.inputs = inputs
                    operator.results = [self.written(each, after) for each in operator.results]
            block.operators += [operator, *after]

    def store_weights(self) -> None:
        """One that other operators read too is kept in both types."""
        model, read = self.model, {value for _, value in self.model.outputs}
        for operator in model.body.walk():
            read.update(leaves([operator.inputs, [block.results for block in operator.blocks]]))
        for value, twin in self._narrowed.items():
            weight = model.weights[name := self._weights[value]]
            name += f".{self.half.label}" * (value in read)
            model.parameters[name], model.weights[name] = twin, weight.astype(self.half.numpy)


def convert_to_mixed_precision(
    model_file: PathLike,
    params_file: PathLike,
    mixed_model_file: PathLike,
    mixed_params_file: PathLike,
    mixed_precision: PrecisionType,
    backend: PlaceType,
    keep_io_types: bool = True,
    black_list: Collection[str] = (),
    *,
    white_list: Collection[str] = (),
) -> None:
    """Write a copy of a model with its products, convolutions and their weights in a half type.

    All else stays in float32, as does an operator whose weight is too large for float16.

    Args:
        model_file, params_file: The model's program, in either format, and its weights.
        mixed_model_file, mixed_params_file: Where the new ones go. The program is always PIR, which
            Paddle reads only from a name that ends in `.json`.
        mixed_precision: `PrecisionType.Half` or `Bfloat16`.
        backend: Where the model is to run. The result is the same for any.
        keep_io_types: Whether the model's float32 inputs and outputs stay so.
        black_list, white_list: Names of operators to leave in float32, and of others to narrow.
    """
    if mixed_precision not in _HALVES:
        raise ValueError(f"convert_to_mixed_precision: {mixed_precision} is no half type")
    with switched(recording=False):
        loaded = load_program(read_model(model_file, params_file), None)
    if loaded.input_lods:
        raise ValueError(
            "convert_to_mixed_precision: the model takes sequences (LoD), which PIR lacks"
        )
    model = as_model(loaded.program, list(loaded.outputs.values()))
    narrowing, operators = _Narrowing(model, _HALVES[mixed_precision]), list[Operator]()
    kept = {name.removesuffix("_v2") for name in black_list}
    narrowing.narrow(model.body, (_PRODUCTS | set(white_list)) - kept)
    outputs = [value for _, value in model.outputs]
    if not keep_io_types:
        model.inputs = {name: narrowing.written(x, operators) for name, x in model.inputs.items()}
        model.body.operators[:0] = operators
        outputs = [narrowing.read(value, model.body.operators) for value in outputs]
    model.outputs = list(zip(loaded.outputs, outputs))
    narrowing.store_weights()
    with together():
        with replacing(mixed_model_file) as file:
            file.write(write_pir(model))
        if model.weights:
            with replacing(mixed_params_file) as file:
                write_weights(model, file)
