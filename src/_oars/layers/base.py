"""Layer: a tree of parameters, buffers and sublayers, with a `forward`."""

from __future__ import annotations

import copy
import re
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from _oars.device.selection import device_guard
from _oars.engine import prims
from _oars.engine.core.dtypes import DTypeLike, as_dtype, get_default_dtype
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.core.tensor import Tensor, from_array
from _oars.layers.hooks import add_hook, call_with_hooks, with_options
from _oars.layers.parameter import ParamAttr, create_parameter
from _oars.layers.state import Stateful
from _oars.methods.gradients import HookHandle
from _oars.ops.arguments import IntsLike
from _oars.sharding.conversion import full_param
from _oars.sharding.weights import ShardedStateDict, build_sharded_state_dict
from _oars.utils import unique_name
from _oars.utils.docstrings import arguments_of

__all__ = ["Layer", "Module"]


def _build(layer: Layer, inputs: tuple, kwargs: dict[str, Any]) -> None:
    if not getattr(layer, "_built", False):
        layer._build_once(*inputs, **kwargs)
        layer._built = True


class Layer(Stateful):
    """A part of a model, which holds parameters, buffers and other layers, and can be called.

    Subclass it, assign parameters and sublayers in `__init__`, and define `forward`.

    Args:
        name_scope: What its parameters' names start with; by default its class's name in snake
            case.
        dtype: That of the parameters that it creates; by default, the default dtype.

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
    _cast_to_low_precision = True  # False keeps `amp.decorate` from converting it

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        super().__init__(dtype)
        self._forward_pre_hooks: dict[int, Callable[..., Any]] = OrderedDict()
        self._forward_post_hooks: dict[int, Callable[..., Any]] = OrderedDict()
        self.training = True
        words = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", type(self).__name__)
        snake_case = re.sub("([a-z])([A-Z])", r"\1_\2", words).lower()
        self._full_name = unique_name.generate(name_scope or snake_case)
        if type(self)._build_once is not Layer._build_once:
            self.register_forward_pre_hook(_build, with_kwargs=True)

    def _build_once(self, *inputs: Any, **kwargs: Any) -> None:
        """A subclass may create its parameters here, from the first call's arguments."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """What a call computes. Call the layer itself, so that its hooks run."""
        raise NotImplementedError(f"{type(self).__name__} defines no forward")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return call_with_hooks(self, inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    def sharded_state_dict(self, structured_name_prefix: str = "") -> ShardedStateDict:
        """`state_dict`, as `distributed.save_state_dict` takes it. A sublayer may override it.

        Each key starts with `structured_name_prefix`.
        """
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
        """Runs a function before each `forward`, until `remove()` is called on the result.

        Args:
            hook: Takes (layer, inputs), and may return other inputs.
            prepend: Whether it runs before the hooks that are there already.
            with_kwargs: Whether it takes (layer, inputs, kwargs), and may return (inputs, kwargs).
        """
        return add_hook(self._forward_pre_hooks, with_options(hook, with_kwargs), prepend)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Runs a function after each `forward`, until `remove()` is called on the result.

        Args:
            hook: Takes (layer, inputs, outputs), and may return other outputs.
            prepend: Whether it runs before the hooks that are there already.
            with_kwargs: Whether it takes (layer, inputs, kwargs, outputs).
            always_call: Whether it runs even if the call raises.
        """
        hook = with_options(hook, with_kwargs, always_call)
        return add_hook(self._forward_post_hooks, hook, prepend)

    register_forward_hook = register_forward_post_hook

    @arguments_of(create_parameter)
    def create_parameter(
        self,
        shape: IntsLike,
        attr: Any = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Callable[..., Any] | None = None,
        device: PlaceLike | None = None,
    ) -> Any:
        """A new Parameter that is named after this layer. Assign it to an attribute to register it.

        Args:
            dtype: By default, the layer's.
        """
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
        """A tensor for `assign` to fill.

        Args:
            name: What follows the layer's full name in its own.
            persistable: The value of its attribute of that name.
            dtype: By default, the layer's.
        """
        zero = from_array(np.zeros((), as_dtype(dtype or self._dtype).numpy))
        tensor = prims.moved(zero, as_place(None).device)
        scope = self._full_name
        tensor.name = f"{scope}.{name}" if name else unique_name.generate(f"{scope}._generated_var")
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    def full_name(self) -> str:
        """Its unique name, such as "linear_0", with which its parameters' names start."""
        return self._full_name

    def train(self, mode: bool = True) -> Self:
        """Sets `training` to `mode` here and in all sublayers. Dropout and batch norm read it."""
        for layer in self.modules():
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Turns `training` off here and in all sublayers. Gradients are still recorded."""
        # Not through `train`, which a subclass may have taken for its training loop.
        return Layer.train(self, False)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What `repr` shows of the layer's settings, between the parentheses."""
        return ""

    def __repr__(self) -> str:
        def block(text: str) -> str:
            return "\n" + textwrap.indent(text, "  ") + "\n"

        own = self.extra_repr()
        members = "\n".join(f"({name}): {layer!r}" for name, layer in self._sub_layers.items())
        inside = (block(own) if "\n" in own else own) + (members and block(members))
        return f"{type(self).__name__}({inside})"


Module = Layer
