"""What a function is called with when it is saved, and the order and names of its tensors."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from _oars.compile.static_function import StaticFunction
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.programs.input_spec import InputSpec


def named_leaves(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """In Paddle's order, which takes a dict's keys sorted. A leaf is named for its key or place."""
    if isinstance(tree, dict):
        are_comparable = all(isinstance(key, int) for key in tree)
        for key in sorted(tree, key=None if are_comparable else str):
            yield from named_leaves(tree[key], str(key))
    elif isinstance(tree, list | tuple):
        for n, item in enumerate(tree):
            yield from named_leaves(item, f"{name}_{n}")
    else:
        yield name, tree


def flattened(tree: Any) -> list[Any]:
    return [leaf for _, leaf in named_leaves(tree)]


def specs_in(tree: Any) -> list[InputSpec]:
    return [leaf for leaf in flattened(tree) if isinstance(leaf, InputSpec)]


def compiled_of(function: Any) -> StaticFunction | None:
    found = getattr(function, "__func__", function)
    return found if isinstance(found, StaticFunction) else None


def _own_spec(leaf: Any) -> Any:
    """A new one each time, since one spec may stand for several inputs."""
    if not isinstance(leaf, Tensor | InputSpec):
        return leaf
    return InputSpec(list(leaf.shape), leaf.dtype, leaf.name if type(leaf) is InputSpec else None)


def _narrows(given: Any, declared: Any) -> bool:
    """Whether `given` describes some of the calls that `declared` does."""
    ours, theirs = specs_in(given), specs_in(declared)
    plain = [[x for x in leaves(each) if type(x) is not InputSpec] for each in (given, declared)]
    if len(ours) < len(theirs):
        return {each.name for each in ours} <= {each.name for each in theirs} - {None}
    if len(ours) > len(theirs) or (plain[0] and repr(plain[0]) != repr(plain[1])):
        return False
    return all(
        (a.dtype, len(a.shape)) == (b.dtype, len(b.shape))
        and (a.name is None or a.name == b.name)
        and all(n in (m, -1) for m, n in zip(a.shape, b.shape))
        for a, b in zip(ours, theirs)
    )


class Signature:
    """`arguments` has an InputSpec, with a name of its own, for each of `inputs`."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None) -> None:
        compiled, kwargs = compiled_of(function), {}
        declared = map_leaves(_own_spec, compiled.input_spec) if compiled else None
        args = given = map_leaves(_own_spec, input_spec)
        # As in Paddle, the spec of `to_static` holds, and that of `save` only chooses among inputs.
        if given is None or (declared is not None and _narrows(given, declared)):
            args = declared
        if args is None and compiled and compiled.last_call:
            args, kwargs = map_leaves(_own_spec, compiled.last_call)
            args = args[compiled is not function :]
        if not isinstance(args, list | tuple):
            raise ValueError(
                f"save: input_spec must be a list that describes the inputs, got {input_spec!r}"
            )
        try:
            self.arguments = inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"save: input_spec does not fit the function: {error}") from None
        self.inputs = self._named()
        is_choice = given is not None and len(specs_in(given)) < len(self.inputs)
        self.chosen = {each.name for each in specs_in(given)} if is_choice else set(self.inputs)

    def _named(self) -> dict[str, InputSpec]:
        inputs: dict[str, InputSpec] = {}
        for parameter, given in self.arguments.arguments.items():
            for name, spec in named_leaves(given, parameter):
                if isinstance(spec, InputSpec):
                    spec.name = spec.name or (f"{name}_{len(inputs)}" if name in inputs else name)
                    if inputs.setdefault(spec.name, spec) is not spec:
                        raise ValueError(f"save: two inputs are named {spec.name!r}")
        return inputs

    def call_with(self, tensors: Sequence[Tensor]) -> tuple[tuple, dict[str, Any]]:
        given = dict(zip(self.inputs, tensors, strict=True))
        tree = self.arguments.args, self.arguments.kwargs
        return map_leaves(lambda x: given[x.name or ""] if type(x) is InputSpec else x, tree)
