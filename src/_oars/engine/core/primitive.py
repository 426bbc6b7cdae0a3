"""The record that defines a primitive, and what happens when one is called."""

from __future__ import annotations

import enum
import functools
import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.engine.core.context import local
from _oars.engine.core.devices import REAL, Device, DeviceArray, Devices, device_among
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.errors import no_arithmetic
from _oars.engine.core.shapes import Shape, broadcast_shapes
from _oars.engine.core.tape import Parts, Results, TapeNode, check_saved, next_order, writes_to
from _oars.engine.core.tensor import EagerTensor, Tensor, wrap
from _oars.engine.core.views import link_view

PRIMITIVES: dict[str, Primitive] = {}
RECORDERS: dict[int, Callable[..., Application]] = {}  # by thread, to use for `Application`
_HOST_WORK = 1024  # elements
_NOTHING: dict[str, Any] = {}
_asarray, _new = np.asarray, object.__new__


class Spec(NamedTuple):
    """All that a shape rule may know of a value. Tensors and tape nodes have these fields too."""

    dims: Shape
    dtype: DType


class Kind(enum.Enum):
    """A primitive's fusion class."""

    ELEMENTWISE = enum.auto()  # broadcasts its inputs
    VIEW = enum.auto()  # shows its input's memory
    INDEXED = enum.auto()  # each element comes from its position: iota, pad, gather
    REDUCTION = enum.auto()
    CONTRACTION = enum.auto()
    LIBRARY = enum.auto()  # always runs its reference
    EFFECT = enum.auto()  # the same, and must run on every call, in order


class Gradient:
    """A rule for one input's gradient. Its parameters' names say what the tape must save.

    They may name the primitive's inputs and params, and: `g`, the result's gradient; `out`, the
    result; `like`, the Spec of this input; `specs`, those of all inputs; `position`, which input
    this is. With several results, `g` and `out` are tuples, and `g` has None where none came.
    Broadcasting is undone for the rule. One that names `wanted`, which has a Spec or None for each
    input, is called once and gives all their gradients.
    """

    def __init__(self, function: Callable[..., Tensor | None], inputs: list[str]) -> None:
        code = function.__code__
        self.function = function
        self.names = code.co_varnames[: code.co_argcount]
        assert self.names[0] == "g", "a gradient rule's first parameter is g"
        self.takes = operator.itemgetter(*self.names) if self.names != ("g",) else None
        self.saves_out = "out" in self.names
        self.needs_specs = "specs" in self.names
        self.is_joint = "wanted" in self.names
        self.saves = _named(inputs, self.names)


class Precondition:
    """Tells from arrays that a primitive will not raise. As in a gradient rule, its parameters name
    what it reads: inputs, params, or `specs`."""

    def __init__(self, function: Callable[..., Any], inputs: list[str]) -> None:
        code = function.__code__
        self.function, self.names = function, code.co_varnames[: code.co_argcount]
        self.reads = _named(inputs, self.names)


def _named(inputs: list[str], names: Sequence[str]) -> list[tuple[str, int | slice]]:
    return [
        (name.lstrip("*"), slice(index, None) if name[0] == "*" else index)
        for index, name in enumerate(inputs)
        if name.lstrip("*") in names
    ]


def always() -> bool:
    return True


class Primitive:
    """One strict operation: no promotion, no defaults, and arguments that an op has checked.

    `inputs` names the tensors, as in "x y" or "x *indices"; all else is a hashable keyword.
    `rule` gives the result's Spec (a list, for several) from the inputs' Specs; `reference`
    computes it with NumPy; `gradients` has a rule, or None, for each name in `inputs`; `lower` and
    `lower_complex` emit it for a kernel, at about `cost` instructions. Only one with
    `any_dtype` takes the dtypes that are for storage. `borrows` names a saved value that Paddle's
    gradient does without, and that a program may therefore overwrite.

    One that can raise on some values says when it `succeeds`. A library call is taken to be able
    to, unless it says so too. One is `exact` if generated code gives the reference's very bits for
    real floats, as all do for integers. A library call that `has_template` may get a kernel in a
    plan for the CPU.
    """

    put_back: Callable[..., Tensor]
    holds_graphs = False  # which its reference runs, on a device's arrays too

    def __init__(
        self,
        name: str,
        inputs: str,
        kind: Kind = Kind.LIBRARY,
        *,
        rule: Callable[..., Any],
        reference: Callable[..., Any],
        gradients: Sequence[Callable[..., Tensor | None] | None] = (),
        lower: Callable[..., Any] | None = None,
        lower_complex: Callable[..., Any] | None = None,
        cost: int = 1,
        succeeds: Callable[..., Any] | None = None,
        any_dtype: bool = False,
        exact: bool = False,
        has_template: bool = False,
    ) -> None:
        assert name not in PRIMITIVES, f"two primitives are named {name}"
        self.name, self.kind, self.rule, self.reference = name, kind, rule, reference
        self.lower, self.lower_complex, self.cost = lower, lower_complex, cost
        self.gradients = [Gradient(rule, inputs.split()) if rule else None for rule in gradients]
        self.differentiable = any(self.gradients)
        self.any_dtype, self.exact, self.has_template = any_dtype, exact, has_template
        self.succeeds = succeeds and Precondition(succeeds, inputs.split())
        self.variadic = "*" in inputs
        self.borrows = ""
        # Many of Paddle's ops save a dense copy of a strided view, so `y[:, 1] = y[:, 1] ** 2`
        # works there. Its products do not.
        self.borrows_strided = kind is not Kind.CONTRACTION
        PRIMITIVES[name] = self

    def __repr__(self) -> str:
        return self.name

    def gradient(self, position: int) -> Gradient | None:
        gradients = self.gradients
        return gradients[min(position, len(gradients) - 1)] if gradients else None

    def lowering(self, inputs: Sequence[Any]) -> Callable[..., Any] | None:
        for x in inputs:
            if x.dtype.is_complex:
                return self.lower_complex
        return self.lower

    def has_kernel(self, inputs: Sequence[Any]) -> bool:
        """Whether a plan on the CPU may run generated code for it, and not its reference."""
        is_lowered = self.kind is not Kind.VIEW and self.lowering(inputs)
        return self.has_template or self.holds_graphs or bool(is_lowered)

    def work(self, inputs: Sequence[Tensor], params: dict[str, Any]) -> int:
        """How many elements a call touches, which decides between NumPy and generated code."""
        if self.kind is Kind.ELEMENTWISE and len(inputs) > 1:
            return math.prod(broadcast_shapes(*[x.array.shape for x in inputs]))
        if self.kind is Kind.INDEXED:
            return math.prod(self.rule(*inputs, **params).dims)
        return max(x.array.size for x in inputs)

    def run_reference(self, arrays: Sequence[np.ndarray], params: dict[str, Any]) -> Any:
        """The result as dense arrays, whatever the layout of the inputs."""
        result = local.context.quietly(self.reference, *arrays, **params)
        if isinstance(result, tuple):
            return tuple(_asarray(each, None, "C") for each in result)
        return _asarray(result, None, "C")

    def __call__(self, *inputs: Tensor, **params: Any) -> Any:
        for x in inputs:
            if x.dtype.is_storage and not self.any_dtype:
                raise no_arithmetic(x.dtype)
        context = local.context
        context.ran_eagerly = True
        try:
            if context.interpreter is not None:
                result = context.interpreter.apply(self, inputs, params)
            elif Devices.in_use and (device := self._device_for(inputs, params)):
                result = context.compiler.compute(self, inputs, params, device)
            elif (
                (self.lower or self.lower_complex or self.has_template)
                and self.work(inputs, params) >= context.compile_from
                and self.has_kernel(inputs)
            ):
                result = context.compiler.compute(self, inputs, params)
            else:
                result = self.run_reference([x.array for x in inputs], params)
        except Exception:  # checked only now, so that a right call pays nothing
            if wrong := [name for name, value in params.items() if isinstance(value, Tensor)]:
                raise TypeError(f"{self.name}: {wrong[0]} must be plain, got a Tensor") from None
            raise
        if isinstance(result, tuple):
            out: Any = tuple(wrap(each, BY_NUMPY[each.dtype]) for each in result)
        else:
            out = wrap(result, BY_NUMPY[result.dtype])
        if self.differentiable and context.grad_enabled:
            for x in inputs:
                if x._node is not None or x._link is not None:
                    self.record(inputs, params, out)
                    break
        return out

    def _device_for(self, inputs: Sequence[Tensor], params: dict[str, Any]) -> Device | None:
        """Small work on constants stays on the host, where Python can read it without waiting."""
        device, chosen = device_among(inputs), local.context.device
        if self.kind is Kind.ELEMENTWISE:
            broadcast_shapes(*[x.dims for x in inputs])  # for its error
        if device is None and chosen is not None and self.lowering(inputs):
            return chosen if self.work(inputs, params) > _HOST_WORK else None
        return device

    def record(self, inputs: Sequence[Tensor], params: dict[str, Any], out: Any) -> None:
        """Put the call on the tape, if a gradient can flow through it."""
        nodes: list[TapeNode | None] = []
        saved: list[Tensor] = []
        values, saves_out = params.copy(), False
        for tensor in inputs:
            node = tensor._node if tensor._link is None else tensor.history
            if node is None:
                rule = None
            else:
                rule = self.gradient(len(nodes)) if self.variadic else self.gradients[len(nodes)]
            nodes.append(node if rule else None)
            if rule is None:
                continue
            for name, index in rule.saves:
                if name not in values:
                    values[name] = _save(inputs[index], saved, self.borrows_strided)
            if rule.needs_specs and "specs" not in values:
                values["specs"] = tuple(Spec(x.dims, x.dtype) for x in inputs)
            saves_out = saves_out or rule.saves_out
        if not any(nodes):
            return
        if saves_out:
            values["out"] = _save(out, saved)
        if self.borrows in values:
            _borrow(values[self.borrows])
        recorder = RECORDERS.get(threading.get_ident(), Application) if RECORDERS else Application
        if type(out) is not tuple:
            out._node = recorder(self, nodes, values, saved, writes_to(saved), out)
            return
        step = recorder(self, nodes, values, saved, writes_to(saved), out[0])
        step.results = Results(len(out))
        for position, result in enumerate(out):
            if result.dtype.is_inexact:
                result._node = step.results.node(step, position, result)


def _save(value: Any, saved: list[Tensor], borrows_strided: bool = False) -> Any:
    """An alias, so that the tape holds memory and history but never the user's Tensor."""
    if type(value) is tuple:
        return tuple(_save(each, saved, borrows_strided) for each in value)
    alias = _new(EagerTensor)
    alias.array, alias.dtype = value.array, value.dtype
    alias._link = alias._signatures = None
    alias._storage = value._storage or value.storage
    if value._link is None:
        alias._node = value._node
    else:
        alias._node = value.history
        if borrows_strided and not value.is_row_major:
            _borrow(alias)
    saved.append(alias)
    return alias


def _borrow(alias: Tensor) -> None:
    if type(alias.array) in REAL:
        alias.storage.lend(alias)


class Binary(Primitive):
    """An elementwise primitive of two inputs.

    `apply` is the same as calling it, but faster on small tensors.
    """

    def apply(self, x: Tensor, y: Tensor) -> Tensor:
        context = local.context
        context.ran_eagerly = True
        a, b = x.array, y.array
        if (
            context.interpreter is not None
            or Devices.in_use
            or x.dtype.is_storage
            or (
                a.size * b.size >= context.compile_from
                and (a.size >= context.compile_from or a.shape != b.shape)
            )
        ):
            return Primitive.__call__(self, x, y)
        try:
            result = context.quietly(self.reference, a, b)
        except ValueError:
            broadcast_shapes(a.shape, b.shape)
            raise
        out = _new(EagerTensor)
        out.array = result = result if result.ndim == 1 else _asarray(result, None, "C")
        out.dtype = BY_NUMPY[result.dtype]
        out._node = out._link = out._storage = out._signatures = None
        if (
            context.grad_enabled
            and (x._node or y._node or x._link or y._link)
            and self.differentiable
        ):
            self.record((x, y), _NOTHING, out)
        return out

    __call__ = apply  # type: ignore[assignment]


class View(Primitive):
    """A primitive whose result shares its input's memory.

    `layout(dims, strides, **params)` gives the result's strides and its offset from the input's
    first element, in the result's elements, or None if no strides can show it. `put_back(x, value,
    **params)` is `x` with the viewed elements replaced, built from primitives. `axes(dims,
    **params)` lets the view fuse with what made its input: for each input axis
    it gives the result axis that runs along it, or None. `viewer(**params)` is the reference with
    its params bound, and may be given where that can be made quicker.
    """

    def __init__(
        self,
        name: str,
        *,
        rule: Callable[..., Spec],
        reference: Callable[..., np.ndarray],
        gradient: Callable[..., Tensor] | None,
        layout: Callable[..., tuple[Shape, int] | None],
        put_back: Callable[..., Tensor],
        axes: Callable[..., Sequence[int | None] | None] | None = None,
        lower_complex: Callable[..., Any] | None = None,
        viewer: Callable[..., Callable[[np.ndarray], np.ndarray]] | None = None,
    ) -> None:
        super().__init__(name, "x", Kind.VIEW, rule=rule, reference=reference, gradients=[gradient])
        self.lower_complex = lower_complex
        self.layout, self.put_back, self.axes = layout, put_back, axes
        self.viewer = viewer or functools.partial(functools.partial, reference)

    def run_reference(self, arrays: Sequence[np.ndarray], params: dict[str, Any]) -> np.ndarray:
        return self.reference(*arrays, **params)

    def __call__(self, x: Tensor, /, **params: Any) -> Tensor:  # type: ignore[override]
        return self.apply(x, params)

    def apply(self, x: Tensor, params: dict[str, Any], temporary: bool = False) -> Tensor:
        """If `x` is a `temporary`, which nothing else will use, the result need not track it."""
        context = local.context
        context.ran_eagerly = True
        if context.interpreter is not None:
            result = context.interpreter.apply(self, (x,), params)
        elif type(x.array) is DeviceArray:
            result = self._on_device(x, params)
        else:
            result = self.reference(x.array, **params)
        out = wrap(result, BY_NUMPY[result.dtype])
        out._storage = x._storage if temporary else x._storage or x.storage
        if self.differentiable:
            node = x._node if x._link is None else x.history
            if node is not None and context.grad_enabled:
                out._node = view_node(self, node, params, result.shape, out.dtype)
            if not temporary and (node is None or context.grad_enabled):
                link_view(out, x, self, params)
        return out

    def _on_device(self, x: Tensor, params: dict[str, Any]) -> DeviceArray:
        (dims, dtype), layout = (
            self.rule(x, **params),
            self.layout(x.dims, x.element_strides, **params),
        )
        assert layout is not None
        return x.array.viewed(dims, dtype.numpy, layout[0], layout[1] * dtype.itemsize)


class Reduction(Primitive):
    """Folds `axes` down to size 1. `lower` combines two values, starting from `identity(dtype)`.

    One that `widens` accumulates floats in double precision.
    """

    def __init__(
        self, name: str, identity: Callable[[DType], float], widens: bool = False, **record: Any
    ) -> None:
        super().__init__(name, "x", Kind.REDUCTION, rule=_reduced, **record)
        self.identity, self.widens = identity, widens


def _reduced(x: Spec, axes: Shape, **_: Any) -> Spec:
    return Spec(tuple(1 if axis in axes else size for axis, size in enumerate(x.dims)), x.dtype)


class Application(TapeNode):
    """A primitive's call, on the tape. `values` holds its params and what its rules asked for."""

    __slots__ = ("primitive", "results", "saved", "values", "writes")

    def __init__(
        self,
        primitive: Primitive,
        inputs: Sequence[TapeNode | None],
        values: dict[str, Any],
        saved: Sequence[Tensor],
        writes: int,
        out: Tensor,
    ) -> None:
        # TapeNode.__init__, spelled out: the call would be a tenth of a small op's cost.
        self.inputs, self.dims, self.dtype = inputs, out.array.shape, out.dtype
        self.order = next_order()
        self.keeper = self.hooks = None
        self.primitive, self.values, self.writes = primitive, values, writes
        self.saved: Sequence[Tensor] | None = saved
        self.results: Results | None = None

    def arguments(self, grad: Tensor | Parts) -> dict[str, Any]:
        """What the gradient rules may ask for, by name."""
        if self.saved is None or self.saved:
            check_saved(self.primitive.name, self.saved, self.writes)
        values = self.values.copy()
        out = values.get("out")
        if self.results is None:
            values["g"] = grad
            if out is not None:
                values["out"] = out.alias(self)
            return values
        assert isinstance(grad, Parts)
        values["g"] = tuple(grad.get(position) for position in range(self.results.count))
        if out is not None:
            values["out"] = tuple(
                each.alias(self.results.node(self, position, each))
                if each.dtype.is_inexact
                else each
                for position, each in enumerate(out)
            )
        return values

    def release(self) -> None:
        if self.saved:
            self.saved, self.values = None, {}


def view_node(
    view: Primitive, source: TapeNode, params: dict[str, Any], dims: Shape, dtype: DType
) -> Application:
    """What `record` would make, since a view's gradient needs nothing saved."""
    node = _new(Application)
    node.inputs, node.dims, node.dtype, node.order = (source,), dims, dtype, next_order()
    node.primitive, node.values, node.saved, node.writes = view, params, (), 0
    node.keeper = node.hooks = node.results = None
    return node
