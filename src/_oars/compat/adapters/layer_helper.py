"""LayerHelper, with which older code makes parameters and calls operators by name."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from _oars import ops
from _oars.compat.adapters.legacy_c_ops import run
from _oars.engine.core.dtypes import DType, DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Program, is_recording
from _oars.layers.parameter import ParamAttr, create_parameter
from _oars.ops.arguments import IntsLike
from _oars.utils import unique_name


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class LayerHelper:
    """`kwargs` are the calling function's arguments, which the methods look up by name."""

    def __init__(self, layer_type: str, /, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs
        self.name = kwargs.get("name") or unique_name.generate(layer_type)

    @property
    def main_program(self) -> Program:
        return Mode.main

    @property
    def startup_program(self) -> Program:
        return Mode.startup

    @property
    def param_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("param_attr"))

    @property
    def bias_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def multiple_input(self, input_param_name: str = "input") -> list[Tensor]:
        return _listed(self.kwargs.get(input_param_name, []))

    def input(self, input_param_name: str = "input") -> Tensor:
        inputs = self.multiple_input(input_param_name)
        if len(inputs) != 1:
            raise ValueError(f"{self.layer_type}: takes one {input_param_name}, got {len(inputs)}")
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> DType | None:
        found = {each.dtype for each in self.multiple_input(input_param_name)}
        if len(found) > 1:
            labels = sorted(each.label for each in found)
            raise ValueError(f"{self.layer_type}: {input_param_name} mixes the dtypes {labels}")
        return found.pop() if found else None

    def create_parameter(
        self,
        attr: Any,
        shape: IntsLike,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Callable[..., Any] | None = None,
        stop_gradient: bool = False,
    ) -> Any:
        if not (attr := copy.copy(ParamAttr._to_attr(attr))):
            return None
        attr.name = attr.name or unique_name.generate(f"{self.name}.{'b' if is_bias else 'w'}")
        attr.trainable = attr.trainable and not stop_gradient
        return create_parameter(shape, dtype, None, attr, is_bias, default_initializer)

    def create_variable_for_type_inference(
        self, dtype: DTypeLike | None, stop_gradient: bool = False, shape: Any = None
    ) -> Tensor:
        """An empty tensor, for `append_op` to fill."""
        return ops.zeros([0], dtype)

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool = False,
    ) -> None:
        """Run the operator now. Each of `outputs` becomes the result in its slot."""
        if is_recording():
            raise NotImplementedError(f"append_op: cannot add {type!r} to a Program; call an op")
        for slot, results in run(type, {**(attrs or {}), **(inputs or {})}).items():
            for target, result in zip(_listed((outputs or {}).get(slot, [])), _listed(results)):
                target.become(result.detach() if stop_gradient else result)

    def append_activation(self, input_var: Tensor) -> Tensor:
        if (act := self.kwargs.get("act")) is None:
            return input_var
        return run(act, {"X": input_var})["Out"]
