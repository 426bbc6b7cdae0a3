"""The members of a layer: parameters, buffers and sublayers, as attributes and by dotted path."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Self

from _oars.engine.core.tensor import Tensor
from _oars.layers.initializing import deferring_draws
from _oars.layers.parameter import Parameter
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

# The attribute that holds each kind of member.
_REGISTRIES = {"_parameters": "Parameter", "_sub_layers": "Layer", "_buffers": "Tensor"}


def joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Tree:
    def __init__(self) -> None:
        self._parameters: dict[str, Parameter | None] = OrderedDict()
        self._sub_layers: dict[str, Any] = OrderedDict()
        self._buffers: dict[str, Tensor | None] = OrderedDict()
        self._non_persistable_buffer_names_set: set[str] = set()
        # Attributes that are computed from the layer on each read, such as a normalised weight.
        self._derived: dict[str, Callable[[Any], Tensor]] = {}

    @property
    def _modules(self) -> dict[str, Any]:
        return self._sub_layers

    @_modules.setter
    def _modules(self, layers: dict[str, Any]) -> None:
        self._sub_layers = OrderedDict(layers)

    @property
    def _non_persistent_buffers_set(self) -> set[str]:
        return self._non_persistable_buffer_names_set

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What pickle does by itself, here for a subclass's own to call."""
        vars(self).update(state)

    def __guarded__(self) -> list[Any]:
        """What the guards of a compiled function follow."""
        return [vars(self)]

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for registry in _REGISTRIES:
            if registry in own and name in (members := own[registry]):
                return members[name]
        if name in own.get("_derived", ()):
            return self._derived[name](self)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif name in own.get("_derived", ()):
            raise AttributeError(f"{name} is computed from other parameters; assign to those")
        elif isinstance(value, Parameter | Tree):
            self._register(
                "_parameters" if isinstance(value, Parameter) else "_sub_layers", name, value
            )
        elif registry := next((each for each in _REGISTRIES if name in own.get(each, ())), None):
            if value is not None and not (registry == "_buffers" and isinstance(value, Tensor)):
                kind = _REGISTRIES[registry]
                raise TypeError(f"{name} must be a {kind} or None, got {type(value).__name__}")
            own[registry][name] = value
        elif isinstance(value, Tensor) and "_buffers" in own:
            self._register("_buffers", name, value)
            self._non_persistable_buffer_names_set.add(name)
        else:
            object.__setattr__(self, name, value)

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
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, got {name!r}")
        if registry != "_sub_layers" and (not name or "." in name):
            raise KeyError(f"a tensor's name must be non-empty and have no dot, got {name!r}")
        for other in (own, *(own[each] for each in _REGISTRIES if each != registry)):
            other.pop(name, None)
        own[registry][name] = value
        return value

    def add_parameter(self, name: str, parameter: Parameter | None) -> Any:
        """Registers `parameter` as the attribute `name`, and returns it."""
        if not isinstance(parameter, Parameter | None):
            raise TypeError(f"add_parameter: expected a Parameter, got {type(parameter).__name__}")
        return self._register("_parameters", name, parameter)

    def add_sublayer(self, name: str, sublayer: Tree | None) -> Any:
        """Registers `sublayer` as the attribute `name`, and returns it."""
        if not isinstance(sublayer, Tree | None):
            raise TypeError(f"add_sublayer: expected a Layer, got {type(sublayer).__name__}")
        return self._register("_sub_layers", name, sublayer)

    @spelled(persistent="persistable")
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Registers a tensor that is not trained, but moves and converts with the layer.

        Args:
            name: The attribute that holds it.
            tensor: The tensor, or None until one is assigned.
            persistable: Whether the state dict has it.
        """
        if not isinstance(tensor, Tensor | None):
            raise TypeError(f"register_buffer: expected a Tensor, got {type(tensor).__name__}")
        if name in self._parameters or name in self._sub_layers:
            raise KeyError(f"register_buffer: {name!r} is already a parameter or a sublayer")
        self._register("_buffers", name, tensor)
        names = self._non_persistable_buffer_names_set
        names.discard(name) if persistable else names.add(name)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Registers `param` as the attribute `name`."""
        self.add_parameter(name, param)

    def add_module(self, name: str, module: Tree | None) -> None:
        """Registers the layer `module` as the attribute `name`."""
        self.add_sublayer(name, module)

    register_module = add_module

    def _member(self, target: str, registry: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_sublayer(path)
        if name in vars(owner)[registry]:
            return vars(owner)[registry][name]
        # A property may stand for a layer or a parameter, as may a weight that is normalised.
        kinds: Any = {"_sub_layers": Tree, "_parameters": Tensor}.get(registry, ())
        if not isinstance(member := getattr(owner, name, None), kinds):
            raise AttributeError(f"{type(owner).__name__} has no {_REGISTRIES[registry]} {name!r}")
        return member

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at the dotted path `target`."""
        return self._member(target, "_parameters")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at the dotted path `target`."""
        return self._member(target, "_buffers")

    def get_sublayer(self, target: str) -> Any:
        """The layer at the dotted path `target`. The empty path is this layer's."""
        return self._member(target, "_sub_layers") if target else self

    @spelled(module="layer")
    def set_sublayer(self, target: str, layer: Tree, strict: bool = False) -> None:
        """Puts `layer` at the dotted path `target`; if `strict`, only in the place of another."""
        if not target:
            raise ValueError("set_sublayer: the path is empty")
        path, _, name = target.rpartition(".")
        owner = self.get_sublayer(path)
        if strict or hasattr(owner, name):
            owner.get_sublayer(name)
        owner.add_sublayer(name, layer)

    get_submodule, set_submodule = get_sublayer, set_sublayer

    def named_children(self) -> Iterator[tuple[str, Any]]:
        """The names and layers directly below this one, each layer once."""
        seen = set()
        for name, layer in self._sub_layers.items():
            if layer is not None and id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Any]:
        """The layers directly below this one, each once."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Any] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """The dotted paths and layers at any depth below this one, depth first.

        Args:
            prefix: The path of this layer itself.
            include_self: Whether this layer comes first.
            layers_set: Layers to skip. Those that are met are added to it.
            remove_duplicate: Whether a layer with several paths comes only once.
        """
        seen = set() if layers_set is None else layers_set
        if remove_duplicate:
            if self in seen:
                return
            seen.add(self)
        if include_self:
            yield prefix, self
        for name, layer in self._sub_layers.items():
            if layer is not None:
                yield from layer.named_sublayers(joined(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list[Any]:
        """A list of the layers at any depth below this one, after itself if `include_self`."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    @arguments_of(named_sublayers)
    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """The dotted paths of this layer and of all below it, each with its layer.

        Args:
            memo: Layers to skip. Those that are met are added to it.
        """
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        """This layer, and then all below it."""
        return (layer for _, layer in self.named_modules())

    def _named(
        self, registry: str, prefix: str, deep: bool, distinct: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        layers = self.named_sublayers(prefix, True, None, distinct) if deep else [(prefix, self)]
        for path, layer in layers:
            for name, tensor in vars(layer)[registry].items():
                if tensor is not None and not (distinct and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield joined(path, name), tensor

    @spelled(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters' dotted paths, each with its parameter.

        Args:
            prefix: The path of this layer itself.
            include_sublayers: Whether those of sublayers are included.
            remove_duplicate: Whether a tensor with several paths comes only once.
        """
        return self._named("_parameters", prefix, include_sublayers, remove_duplicate)

    @spelled(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """A list of the distinct parameters, with those of sublayers if `include_sublayers`."""
        return [each for _, each in self.named_parameters(include_sublayers=include_sublayers)]

    @arguments_of(named_parameters)
    @spelled(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers' dotted paths, each with its buffer."""
        return self._named("_buffers", prefix, include_sublayers, remove_duplicate)

    @spelled(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """A list of the distinct buffers, with those of sublayers if `include_sublayers`."""
        return [each for _, each in self.named_buffers(include_sublayers=include_sublayers)]

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on each sublayer, and then on this layer."""
        with deferring_draws(x for layer in self.modules() for x in layer.parameters(False)):
            for child in self.children():
                child.apply(fn)
            fn(self)
        return self
