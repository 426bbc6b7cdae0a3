"""Layer: a tree of parameters, buffers and sublayers, with a `forward`."""

from __future__ import annotations

import copy
import re
import textwrap
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from _oars.device.selection import device_guard
from _oars.engine import prims
from _oars.engine.core.dtypes import DTypeLike, as_dtype, get_default_dtype
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.core.tensor import Tensor, from_array
from _oars.layers.hooks import Hook, add_hook, call_with_hooks
from _oars.layers.parameter import ParamAttr, create_parameter
from _oars.layers.state import Stateful
from _oars.methods.gradients import HookHandle
from _oars.ops.arguments import IntsLike
from _oars.sharding.conversion import full_param
from _oars.sharding.weights import ShardedStateDict, build_sharded_state_dict
from _oars.utils import unique_name

__all__ = ["Layer", "Module"]


class Layer(Stateful):
    """Subclass it, assign parameters and sublayers in `__init__`, and define `forward`.

    >>> class Scale(oars.nn.Layer):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.inner = oars.nn.Linear(2, 3)
    ...     def forward(self, x):
    ...         return self.inner(x) * 2
    >>> [name for name, _ in Scale().named_parameters()]
    ['inner.weight', 'inner.bias']
    """

    # Layers modelled on Paddle's own ask this for the dtype of their parameters.
    _helper = SimpleNamespace(get_default_dtype=get_default_dtype)

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        super().__init__(dtype)
        self._forward_pre_hooks: dict[int, Hook] = {}
        self._forward_post_hooks: dict[int, Hook] = {}
        self.training = True
        words = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", type(self).__name__)
        snake_case = re.sub("([a-z])([A-Z])", r"\1_\2", words).lower()
        self._full_name = unique_name.generate(name_scope or snake_case)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no forward")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return call_with_hooks(self, inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    def sharded_state_dict(self, structured_name_prefix: str = "") -> ShardedStateDict:
        """`state_dict`, as `distributed.save_state_dict` takes it. A sublayer may override it."""
        own = self.state_dict(include_sublayers=False)
        state = build_sharded_state_dict(own, prefix=structured_name_prefix)
        for name, layer in self._sub_layers.items():
            if layer is not None:
                state |= layer.sharded_state_dict(f"{structured_name_prefix}{name}.")
        return state

    def full(self, aoa_config: Any = None, **kwargs: Any) -> Iterator[tuple[str, Tensor]]:
        """The names and tensors of the state, converted by the statements of `aoa_config`."""
        return full_param(self.sharded_state_dict(), aoa_config, **kwargs)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """`hook(layer, inputs)` runs before `forward`, and may return other inputs.

        `with_kwargs`, it gets the keyword arguments too, and may return (inputs, kwargs).
        """
        return add_hook(self._forward_pre_hooks, Hook(hook, with_kwargs), prepend)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """`hook(layer, inputs, outputs)` runs after `forward`, and may return other outputs.

        `with_kwargs`, those come before the outputs. With `always_call` it runs after an error too.
        """
        return add_hook(self._forward_post_hooks, Hook(hook, with_kwargs, always_call), prepend)

    register_forward_hook = register_forward_post_hook

    def create_parameter(
        self,
        shape: IntsLike,
        attr: Any = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Callable[..., Any] | None = None,
        device: PlaceLike | None = None,
    ) -> Any:
        """As `oars.create_parameter`, but named after this layer."""
        attr = copy.copy(ParamAttr._to_attr(attr))
        if attr and attr.name is None:
            attr.name = unique_name.generate(f"{self._full_name}.{'b' if is_bias else 'w'}")
        with device_guard(as_place(device)):
            dtype = dtype or self._dtype
            return create_parameter(shape, dtype, None, attr, is_bias, default_initializer)

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """A tensor named after this layer, for `assign` to fill."""
        zero = from_array(np.zeros((), as_dtype(dtype or self._dtype).numpy))
        tensor = prims.moved(zero, as_place(None).device)
        scope = self._full_name
        tensor.name = f"{scope}.{name}" if name else unique_name.generate(f"{scope}._generated_var")
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    def full_name(self) -> str:
        return self._full_name

    def train(self, mode: bool = True) -> Self:
        for layer in self.modules():
            layer.training = mode
        return self

    def eval(self) -> Self:
        # Not through `train`, which a subclass may have taken for its training loop.
        return Layer.train(self, False)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What to show between the parentheses."""
        return ""

    def __repr__(self) -> str:
        lines = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        inside = "\n" + textwrap.indent("\n".join(lines), "  ") + "\n" if lines else ""
        return f"{type(self).__name__}({self.extra_repr()}{inside})"


Module = Layer
