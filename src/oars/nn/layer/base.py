"""Layer: a tree of parameters, buffers and sublayers, with a `forward`."""

from __future__ import annotations

import copy
import itertools
import re
import textwrap
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from oars.autograd.members import HookHandle
from oars.engine.core.context import switched
from oars.engine.core.dtypes import DTypeLike, get_default_dtype
from oars.engine.core.places import PlaceLike, as_place
from oars.engine.core.tensor import Tensor
from oars.nn.parameter import ParamAttr, Parameter, create_parameter
from oars.tensor.arguments import IntsLike
from oars.tensor.conversion import as_tensor
from oars.utils import unique_name

__all__ = ["Layer"]

_REGISTRIES = ("_parameters", "_sub_layers", "_buffers")
_hook_numbers = itertools.count()


def _added(hooks: dict[int, Callable[..., Any]], hook: Callable[..., Any]) -> HookHandle:
    hooks[number := next(_hook_numbers)] = hook
    return HookHandle(hooks, number)


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Layer:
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

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        self._parameters: dict[str, Parameter | None] = OrderedDict()
        self._sub_layers: dict[str, Layer | None] = OrderedDict()
        self._buffers: dict[str, Tensor | None] = OrderedDict()
        self._non_persistable_buffer_names_set: set[str] = set()
        self._forward_pre_hooks: dict[int, Callable[..., Any]] = {}
        self._forward_post_hooks: dict[int, Callable[..., Any]] = {}
        self.training = True
        self._dtype = dtype or get_default_dtype()
        words = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", type(self).__name__)
        snake_case = re.sub("([a-z])([A-Z])", r"\1_\2", words).lower()
        self._full_name = unique_name.generate(name_scope or snake_case)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no forward")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        if not (self._forward_pre_hooks or self._forward_post_hooks):
            return self.forward(*inputs, **kwargs)
        for hook in list(self._forward_pre_hooks.values()):
            if (changed := hook(self, inputs)) is not None:
                inputs = changed if isinstance(changed, tuple) else (changed,)
        outputs = self.forward(*inputs, **kwargs)
        for hook in list(self._forward_post_hooks.values()):
            if (changed := hook(self, inputs, outputs)) is not None:
                outputs = changed
        return outputs

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """`hook(layer, inputs)` runs before `forward`, and may return other inputs."""
        return _added(self._forward_pre_hooks, hook)

    def register_forward_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """`hook(layer, inputs, outputs)` runs after `forward`, and may return other outputs."""
        return _added(self._forward_post_hooks, hook)

    def __watched__(self) -> list[Any]:
        """What `to_static` must watch for changes."""
        return [vars(self)]

    def __getattr__(self, name: str) -> Any:
        for registry in _REGISTRIES:
            if name in (members := self.__dict__.get(registry, ())):
                return members[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif isinstance(value, Parameter | Layer):
            self._register(
                "_parameters" if isinstance(value, Parameter) else "_sub_layers", name, value
            )
        elif registry := next((each for each in _REGISTRIES if name in own.get(each, ())), None):
            if value is not None and not (registry == "_buffers" and isinstance(value, Tensor)):
                kind = {"_parameters": "Parameter", "_sub_layers": "Layer", "_buffers": "Tensor"}[
                    registry
                ]
                raise TypeError(f"{name} must be a {kind} or None, got {type(value).__name__}")
            own[registry][name] = value
        elif isinstance(value, Tensor) and "_buffers" in own:
            self.register_buffer(name, value, persistable=False)
        else:
            own[name] = value

    def __delattr__(self, name: str) -> None:
        registry = next((each for each in _REGISTRIES if name in vars(self)[each]), None)
        if registry is None:
            object.__delattr__(self, name)
        else:
            del vars(self)[registry][name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._parameters, *self._sub_layers, *self._buffers]

    def _register(self, registry: str, name: str, value: Any) -> Any:
        own = vars(self)
        if registry not in own:
            raise ValueError(f"call super().__init__() before giving the layer its {name!r}")
        for other in (own, *(own[each] for each in _REGISTRIES if each != registry)):
            other.pop(name, None)
        own[registry][name] = value
        return value

    def add_parameter(self, name: str, parameter: Parameter | None) -> Any:
        if not isinstance(parameter, Parameter | None):
            raise TypeError(f"add_parameter: expected a Parameter, got {type(parameter).__name__}")
        return self._register("_parameters", name, parameter)

    def add_sublayer(self, name: str, sublayer: Layer | None) -> Any:
        if not isinstance(sublayer, Layer | None):
            raise TypeError(f"add_sublayer: expected a Layer, got {type(sublayer).__name__}")
        return self._register("_sub_layers", name, sublayer)

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. A `persistable` one is in the state dict."""
        if not isinstance(tensor, Tensor | None):
            raise TypeError(f"register_buffer: expected a Tensor, got {type(tensor).__name__}")
        self._register("_buffers", name, tensor)
        names = self._non_persistable_buffer_names_set
        names.discard(name) if persistable else names.add(name)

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
        as_place(device)
        attr = copy.copy(ParamAttr._to_attr(attr))
        if attr and attr.name is None:
            attr.name = unique_name.generate(f"{self._full_name}.{'b' if is_bias else 'w'}")
        return create_parameter(
            shape, dtype or self._dtype, None, attr, is_bias, default_initializer
        )

    def full_name(self) -> str:
        return self._full_name

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        seen = set()
        for name, layer in self._sub_layers.items():
            if layer is not None and id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Layer]:
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Layer]]:
        """Depth first, each with its dotted path."""
        seen = set() if layers_set is None else layers_set
        if remove_duplicate:
            if self in seen:
                return
            seen.add(self)
        if include_self:
            yield prefix, self
        for name, layer in self._sub_layers.items():
            if layer is not None:
                yield from layer.named_sublayers(
                    _joined(prefix, name), True, seen, remove_duplicate
                )

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _named(
        self, registry: str, prefix: str, deep: bool, distinct: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        layers = self.named_sublayers(prefix, True, None, distinct) if deep else [(prefix, self)]
        for path, layer in layers:
            for name, tensor in vars(layer)[registry].items():
                if tensor is not None and not (distinct and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield _joined(path, name), tensor

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named("_parameters", prefix, include_sublayers, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        return [each for _, each in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named("_buffers", prefix, include_sublayers, remove_duplicate)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [each for _, each in self.named_buffers(include_sublayers=include_sublayers)]

    def apply(self, fn: Callable[[Layer], Any]) -> Self:
        """Call `fn` on each sublayer, and then on this layer."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        for layer in self.sublayers(include_self=True):
            layer.training = False
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            parameter.clear_gradient(set_to_zero)

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """The parameters and persistable buffers by path: themselves, or else detached."""
        state = OrderedDict() if destination is None else destination
        layers = self.named_sublayers("", True, None, False) if include_sublayers else [("", self)]
        for path, layer in layers:
            for name, tensor in (layer._parameters | layer._buffers).items():
                if tensor is not None and name not in layer._non_persistable_buffer_names_set:
                    key = structured_name_prefix + _joined(path, name)
                    state[key] = tensor if keep_vars else tensor.detach()
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in the values that fit, and return the keys that were missing and unexpected.

        As in Paddle, a value that is absent or of another shape is skipped with a warning.
        """
        missing, used = [], set()
        with switched(recording=False, grad_enabled=False):
            for path, tensor in self.state_dict().items():
                key = path if use_structured_name else tensor.name
                if key not in state_dict:
                    problem = "it is not in the state dict"
                elif (value := as_tensor(state_dict[key], tensor.dtype)).dims != tensor.dims:
                    problem = f"it has shape {list(value.dims)}, and not {list(tensor.dims)}"
                else:
                    tensor.set_value(value)
                    used.add(key)
                    continue
                missing.append(key)
                warnings.warn(f"set_state_dict: skipped {key}, since {problem}", stacklevel=2)
        return missing, [key for key in state_dict if key not in used]

    set_dict = load_dict = set_state_dict

    def extra_repr(self) -> str:
        """What to show between the parentheses."""
        return ""

    def __repr__(self) -> str:
        lines = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        inside = "\n" + textwrap.indent("\n".join(lines), "  ") + "\n" if lines else ""
        return f"{type(self).__name__}({self.extra_repr()}{inside})"
