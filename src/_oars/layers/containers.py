"""Lists and dicts whose members belong to the layer tree."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, ValuesView
from typing import Any, Self

from _oars.layers.base import Layer
from _oars.layers.parameter import Parameter
from _oars.utils.spellings import spelled

__all__ = [
    "LayerDict",
    "LayerList",
    "ModuleDict",
    "ModuleList",
    "ParameterDict",
    "ParameterList",
    "Sequential",
]


class _Container(Layer):
    @property
    def _members(self) -> dict[str, Any]:
        return self._sub_layers

    def _add(self, key: str, member: Any) -> None:
        self.add_sublayer(key, member)

    def __len__(self) -> int:
        return len(self._members)


class _OfParameters(_Container):
    @property
    def _members(self) -> dict[str, Any]:
        return self._parameters

    def _add(self, key: str, member: Any) -> None:
        self.add_parameter(key, member)


class _List(_Container):
    def _key(self, index: Any) -> str:
        if isinstance(index, str):
            return index
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} members")
        return list(self._members)[index]

    def _part(self, members: list[Any]) -> Any:
        raise NotImplementedError

    def _renumber(self, members: list[Any]) -> None:
        self._members.clear()
        self._members.update((str(position), each) for position, each in enumerate(members))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members.values())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._part(list(self)[index])
        return self._members[self._key(index)]

    def __setitem__(self, index: Any, member: Any) -> None:
        self._add(self._key(index), member)

    def __delitem__(self, index: Any) -> None:
        members = list(self)
        del members[index]
        self._renumber(members)

    def _append(self, member: Any) -> Self:
        numbers = map(str, itertools.count(len(self)))
        self._add(next(key for key in numbers if key not in self._members), member)
        return self

    def _extend(self, members: Iterable[Any] | None) -> Self:
        for member in [] if members is None else list(members):
            self._append(member)
        return self

    def _insert(self, index: int, member: Any) -> Self:
        if not -len(self) <= index <= len(self):
            raise IndexError(f"cannot insert at {index} among {len(self)} members")
        members = list(self._append(member))
        members.insert(index, members.pop())
        self._renumber(members)
        return self

    def pop(self, key: int | slice) -> Any:
        member = self[key]
        del self[key]
        return member


class Sequential(_List):
    """Calls layers one after another, each on the result of the last.

    Give it layers, (name, layer) pairs, or one dict. It can be indexed by position or by name.

    >>> chain = oars.nn.Sequential(oars.nn.Linear(3, 4), oars.nn.Linear(4, 2))
    >>> chain(oars.ones([3])).shape, list(chain.state_dict())[:2]
    (paddle.Size([2]), ['0.weight', '0.bias'])
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], dict):
            layers = tuple(layers[0].items())
        for layer in layers:
            if not isinstance(layer, tuple | list):
                self._append(layer)
            elif len(layer) == 2 and isinstance(layer[0], str):
                self._add(*layer)
            else:
                raise TypeError(f"Sequential: expected a layer or (name, layer), got {layer!r}")

    def _part(self, members: list[Any]) -> Sequential:
        return Sequential(*members)

    def __delitem__(self, index: Any) -> None:
        """The others keep their names, which a checkpoint may hold."""
        for key in list(self._members)[index] if isinstance(index, slice) else [self._key(index)]:
            del self._members[key]

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input

    def append(self, module: Layer) -> Self:
        return self._append(module)

    def extend(self, sequential: Iterable[Layer]) -> Self:
        return self._extend(sequential)

    def insert(self, index: int, module: Layer) -> Self:
        return self._insert(index, module)


class LayerList(_List):
    """A list that registers its layers, so that their parameters are trained and saved.

    Args:
        sublayers: The first members.

    >>> len(oars.nn.LayerList([oars.nn.Linear(1, 1)]).parameters())
    2
    """

    @spelled(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer | None] | None = None) -> None:
        super().__init__()
        self._extend(sublayers)

    def _part(self, members: list[Any]) -> LayerList:
        return LayerList(members)

    @spelled(module="sublayer")
    def append(self, sublayer: Layer | None) -> Self:
        return self._append(sublayer)

    @spelled(modules="sublayers")
    def extend(self, sublayers: Iterable[Layer | None]) -> Self:
        return self._extend(sublayers)

    @spelled(module="sublayer")
    def insert(self, index: int, sublayer: Layer | None) -> None:
        self._insert(index, sublayer)

    def __iadd__(self, modules: Iterable[Layer | None]) -> Self:
        return self._extend(modules)

    def __add__(self, other: Iterable[Layer | None]) -> LayerList:
        return LayerList([*self, *other])


class ParameterList(_OfParameters, _List):
    """A list that registers its parameters, so that they are trained and saved.

    Args:
        parameters: The first members.

    >>> list(oars.nn.ParameterList([oars.create_parameter([1], "float32")]).state_dict())
    ['0']
    """

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        self._extend(parameters)

    def _part(self, members: list[Any]) -> ParameterList:
        return ParameterList(members)

    def append(self, parameter: Parameter) -> Self:
        return self._append(parameter)

    def extend(self, parameters: Iterable[Parameter]) -> Self:
        return self._extend(parameters)


class _Dict(_Container):
    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __getitem__(self, key: str) -> Any:
        return self._members[key]

    def __setitem__(self, key: str, member: Any) -> None:
        self._add(key, member)

    def __delitem__(self, key: str) -> None:
        del self._members[key]

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def keys(self) -> KeysView[str]:
        return self._members.keys()

    def values(self) -> ValuesView[Any]:
        return self._members.values()

    def items(self) -> ItemsView[str, Any]:
        return self._members.items()

    def pop(self, key: str) -> Any:
        return self._members.pop(key)

    def clear(self) -> None:
        self._members.clear()

    def _update(self, members: Any) -> None:
        for key, member in dict(() if members is None else members).items():
            self._add(key, member)


class LayerDict(_Dict):
    """An ordered dict that registers its layers, so that their parameters are trained and saved.

    Args:
        sublayers: The first members, as a mapping or as (name, layer) pairs.

    >>> list(oars.nn.LayerDict({"head": oars.nn.Linear(1, 1)}).state_dict())
    ['head.weight', 'head.bias']
    """

    @spelled(modules="sublayers")
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self._update(sublayers)

    @spelled(modules="sublayers")
    def update(self, sublayers: Any) -> None:
        self._update(sublayers)


class ParameterDict(_OfParameters, _Dict):
    """An ordered dict that registers its parameters, so that they are trained and saved.

    Args:
        parameters: The first members, as a mapping or as (name, parameter) pairs.

    >>> list(oars.nn.ParameterDict({"gain": oars.create_parameter([1], "float32")}).state_dict())
    ['gain']
    """

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._update(parameters)

    def update(self, parameters: Any) -> None:
        self._update(parameters)


ModuleList, ModuleDict = LayerList, LayerDict
