"""`full_graph=True`: a call that was nothing but one stretch is repeated without its Python."""

from __future__ import annotations

import enum
from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from _oars.compile.guards import Guards, Unguardable
from _oars.compile.recorder import ENDED, Flush
from _oars.compile.shortcuts import Shortcut, SymbolicShortcut, placed_state
from _oars.compile.snapshots import PLAIN
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.dtypes import DType
from _oars.engine.core.places import Place
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import state_of
from _oars.engine.runtime.trees import outline
from _oars.layers.base import Layer
from _oars.methods.attributes import Size

SIGNATURES = 64  # that one function keeps shortcuts for
VARIANTS = 8  # of one signature, which differ in the state that the function reaches
ITEMS = 64  # that can be guarded in the time that one op takes to record
_VALUES = (*PLAIN, DType, Place, enum.Enum, range, type(...), np.generic, np.dtype, type)


class _ByIdentity:
    """An argument that is no plain value. Its contents are guarded instead."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.thing is self.thing


def _is_plain(tree: Any) -> bool:
    """Whether it can be taken apart and built again: tensors and values in built-in containers."""
    if type(tree) is dict:
        return all(map(_is_plain, tree.values()))
    if type(tree) in (list, tuple, Size) or hasattr(tree, "_fields"):
        return all(map(_is_plain, tree))
    return isinstance(tree, (Tensor, *_VALUES))


class _Family:
    """The signatures that differ in sizes alone."""

    def __init__(self) -> None:
        self.sizes: list[Any] | None = None  # of the latest, if it had no side effect to be seen
        self.variants: list[tuple[Guards, SymbolicShortcut]] = []


class _Call(NamedTuple):
    args: tuple
    kwargs: dict[str, Any]
    tensors: list[Tensor]  # the distinct ones
    states: list[Any]  # of those
    objects: list[Any]  # the arguments that are no values


class Shortcuts:
    """For each signature, pairs of guards and a shortcut. With None for that, the Python runs."""

    def __init__(self) -> None:
        self.variants: BoundedCache[list[tuple[Guards, Shortcut | None]]]
        self.variants = BoundedCache(SIGNATURES)
        self.families: BoundedCache[_Family] = BoundedCache(SIGNATURES)
        self._latest: tuple[list[Any], Guards] | None = None
        self._misses = 0  # calls that changed what they reach, and could not be repeated

    def call(
        self, function: Any, args: tuple, kwargs: dict[str, Any], record: Callable[..., Any]
    ) -> Any:
        # Shortcuts hold what the function reaches, so those of a layer must go when it does.
        objects: list[Any]
        own, tensors, objects = self, list(args), []
        key: Any = None
        if (
            kwargs
            or not all(map(isinstance, args, repeat(Tensor)))
            or (len(args) > 1 and len({*map(id, args)}) < len(args))
        ):
            holder = next((x for x in args if isinstance(x, Layer)), None)
            own = self if holder is None else _kept_by(holder, self)
            key, tensors = _outline(args, kwargs, objects)
        states = list(map(placed_state if Devices.in_use else state_of, tensors))
        context = local.context
        modes = context.grad_enabled, context.autocast, dtypes.default_float, Devices.default
        variants = own.variants.get((key, modes, *states), list)
        for guards, shortcut in variants:
            if guards.hold() and (shortcut is None or shortcut.is_current()):
                if shortcut is None:
                    return record(args, kwargs)
                if context.autocast is None:
                    return shortcut(tensors)
                with switched(autocast=None):  # the recording holds its casts
                    return shortcut(tensors)
        kinds = [(len(state[0]), *state[2:]) for state in states]
        family = own.families.get((key, modes, *kinds), _Family)
        for guards, symbolic in family.variants:
            if guards.hold() and symbolic.is_current():
                with switched(autocast=None):
                    if captured := symbolic.bind(tensors):
                        return symbolic.run(captured, tensors)
        call = _Call(args, kwargs, tensors, states, objects)
        return own._learn(function, call, record, variants, family)

    def _learn(
        self, function: Any, call: _Call, record: Callable[..., Any], variants: Any, family: _Family
    ) -> Any:
        """Run the Python, and add to the `variants` and the `family` what the next call may do."""
        (args, kwargs, tensors, states, objects), context = call, local.context
        try:
            guards = self._guards(function, objects)
        except Unguardable:
            variants[:] = [(Guards([]), None)]
            return record(args, kwargs)
        flushes, given = list[Flush](), _identities(args, kwargs)
        sizes_change = family.sizes is not None and family.sizes != states
        context.ran_eagerly = False
        result = record(args, kwargs, flushes.append, tensors if sizes_change else ())
        calls = sum(len(segment.calls) for each in flushes for segment in each.stretch.segments)
        if guards.size > ITEMS * (calls + 16):
            variants[:] = [(Guards([]), None)]
            return result
        is_quiet = guards.hold()
        is_pure = (
            not context.ran_eagerly
            and [each.reason for each in flushes] == [ENDED]
            and _is_plain(result)
            and _identities(args, kwargs) == given
            and list(map(placed_state, tensors)) == states
            and _only_returns(flushes[0], result)
            and not guards.reach(tensors)  # or a use of one could not be told from one of the other
            and (is_quiet or not guards.stored_tensor())
        )
        family.sizes = states if is_pure and is_quiet else None
        del variants[VARIANTS - 1 :], family.variants[VARIANTS - 1 :]
        if is_pure:
            guards.accept_changes()
            variants.insert(0, (guards, Shortcut(flushes[0], tensors, result)))
            if is_quiet and SymbolicShortcut.suits(flushes[0]):
                family.variants.insert(0, (guards, SymbolicShortcut(flushes[0], tensors, result)))
        elif is_quiet:
            variants.insert(0, (guards, None))
        else:
            self._misses += 1
            if self._misses > VARIANTS:
                variants[:] = [(Guards([]), None)]
        return result

    def _guards(self, function: Any, objects: list[Any]) -> Guards:
        """Finding what a function reaches is slow, and a new signature seldom changes it."""
        identities = list(map(_ByIdentity, objects))
        if not (self._latest and self._latest[0] == identities and self._latest[1].hold()):
            self._latest = identities, Guards([function, *objects])
        return self._latest[1]


_BY_LAYER = "_shortcuts"


class _ByFunction(dict[Shortcuts, Shortcuts]):
    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()

    def __guarded__(self) -> list[Any]:
        return []


def _kept_by(layer: Layer, shared: Shortcuts) -> Shortcuts:
    if type(kept := vars(layer).get(_BY_LAYER)) is not _ByFunction:
        kept = vars(layer)[_BY_LAYER] = _ByFunction()
    return kept.get(shared) or kept.setdefault(shared, Shortcuts())


def _outline(args: tuple, kwargs: dict[str, Any], objects: list[Any]) -> tuple[Any, list[Tensor]]:
    """A key for the arguments, and their distinct tensors. `objects` gets what is no value."""

    def keyed(leaf: Any) -> Any:
        if isinstance(leaf, _VALUES):
            return leaf
        objects.append(leaf)
        return _ByIdentity(leaf)

    found, places = list[Tensor](), dict[int, int]()
    shape = outline((args, kwargs) if kwargs else args, Tensor, found, keyed)
    pattern = [places.setdefault(id(x), len(places)) for x in found]
    return (shape, *pattern), list({id(x): x for x in found}.values())


def _identities(args: tuple, kwargs: dict[str, Any]) -> Any:
    """Tells whether a function has changed a list or dict that it was given."""
    key, tensors = _outline(args, kwargs, [])
    return key, list(map(id, tensors))


def _only_returns(flush: Flush, result: Any) -> bool:
    """Whether all that the stretch computed is in the result, and its inputs are as they were."""
    returned: list[Tensor] = []
    outline(result, Tensor, returned)
    inputs = flush.inputs.items()
    is_same = all(
        x.array is flush.originals[n].array and x._node is flush.originals[n]._node
        for n, x in inputs
    )
    bare = {id(x) for x in returned if not vars(x)}
    return is_same and bare.issuperset(map(id, flush.survivors.values()))
