"""The Predictor: a loaded model, with handles of its own."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import tensor
from _oars.engine.core.context import switched
from _oars.engine.runtime.placing import on_device
from _oars.export.loading import load_program
from _oars.export.running import LoadedFunction
from _oars.inference.config import Config
from _oars.inference.handles import Tensor
from _oars.ops.creation.conversion import as_tensor
from _oars.utils.version import full_version


class Predictor:
    """Use one in each thread. Clones share the weights and the plans."""

    def __init__(self, config: Config) -> None:
        self._device = config.place.device
        with switched(recording=False):
            self._function = LoadedFunction(load_program(config.read(), self._device))
        self._make_handles()

    def _make_handles(self) -> None:
        self._inputs = {feed.name: Tensor(feed) for feed in self._function.feeds}
        self._outputs = {fetch.name: Tensor(fetch) for fetch in self._function.fetches}

    def clone(self, stream: Any = None) -> Predictor:
        twin = copy.copy(self)
        twin._make_handles()
        return twin

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def get_input_handle(self, name: str) -> Tensor:
        return _handle(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Tensor:
        return _handle(self._outputs, name, "output")

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """With a list of tensors, return the outputs. With none, use the handles."""
        if inputs is not None and not isinstance(inputs, list | tuple):
            raise TypeError(f"run: expected a list of tensors, got {type(inputs).__name__}")
        with switched(recording=False, grad_enabled=False), on_device(self._device):
            given = self._fed() if inputs is None else [as_tensor(each) for each in inputs]
            for handle in self._outputs.values():
                handle.value = None  # if this run fails, the last one's results must not show
            results = self._function(*(prims.moved(x, self._device) for x in given))
        for handle, result in zip(self._outputs.values(), results):
            handle.value = result
        return True if inputs is None else results

    def _fed(self) -> list[tensor.Tensor]:
        if empty := [name for name, handle in self._inputs.items() if handle.value is None]:
            raise ValueError(f"run: the inputs {empty} have no value; call copy_from_cpu first")
        return [handle.value for handle in self._inputs.values() if handle.value is not None]

    def clear_intermediate_tensor(self) -> None:
        """A run keeps none."""

    def try_shrink_memory(self) -> int:
        """It frees no bytes: idle buffers are bounded, and they make the next run faster."""
        return 0


def _handle(handles: dict[str, Tensor], name: str, what: str) -> Tensor:
    if name not in handles:
        raise ValueError(f"the model has no {what} named {name!r}; it has {list(handles)}")
    return handles[name]


def create_predictor(config: Config) -> Predictor:
    if not isinstance(config, Config):
        raise TypeError(f"create_predictor: expected a Config, got {type(config).__name__}")
    return Predictor(config)


class PredictorPool:
    """`size` clones of one Predictor."""

    def __init__(self, config: Config, size: int = 1) -> None:
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        return self._predictors[index]


def get_version() -> str:
    return f"version: {full_version}"
