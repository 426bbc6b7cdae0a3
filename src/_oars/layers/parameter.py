"""Parameters: tensors that are trained, and how a layer asks for one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.overrides import Block
from _oars.engine.core.tensor import EagerTensor, Tensor, from_array
from _oars.engine.runtime.deferred import defer, is_worth_deferring
from _oars.engine.runtime.placing import on_device
from _oars.engine.runtime.program import Value, is_recording
from _oars.engine.runtime.thunks import Zeros
from _oars.layers import initializers as initializer
from _oars.ops.arguments import IntsLike, as_shape
from _oars.programs.scopes import declare, declared
from _oars.utils import unique_name


class Parameter(EagerTensor):
    """A tensor that a Layer lists and an optimizer updates.

    Even in static mode it is an eager tensor, which Programs hold by reference.
    `Parameter(shape, dtype)` holds zeros.

    Args:
        data: The tensor whose memory it shares.
        requires_grad: Whether it is trained.
        attributes: Set on the new parameter, such as its `name`.
    """

    persistable = True
    regularizer: Any = None
    need_clip = True
    do_model_average = True
    is_distributed = False
    _init_func: Callable[..., Any] | None = None  # put off by a LazyGuard

    def __init__(self, data: Any = None, requires_grad: Any = True, **attributes: Any) -> None:
        if local.context.interpreter is not None:
            raise Untraceable("it creates a parameter")
        if not isinstance(requires_grad, bool | int):
            attributes["dtype"], requires_grad = requires_grad, True
        if is_blank := "dtype" in attributes:
            shape = as_shape(attributes.pop("shape", data))
            zeros = from_array(np.zeros(shape, as_dtype(attributes.pop("dtype")).numpy))
            data = prims.moved(zeros, Devices.default)
        elif data is None:
            data = from_array(np.empty(0, np.float32))
        elif not isinstance(data, Tensor):
            raise TypeError(f"Parameter: expected a Tensor, or a shape and a dtype, got {data!r}")
        elif isinstance(data, Value):
            raise TypeError("Parameter: a Program's value has no memory; use create_parameter")
        self.array, self.dtype, self._storage = data.array, data.dtype, data.storage
        self._node = self._link = self._signatures = None
        if is_blank and type(self) is Parameter and is_worth_deferring(self.dims):
            defer(self, Zeros(self.dims, self.dtype))
        self.stop_gradient = not requires_grad
        self.optimize_attr = {"learning_rate": 1.0}
        for name, value in attributes.items():
            setattr(self, name, value)

    @classmethod
    def from_tensor(cls, tensor: Tensor, **attributes: Any) -> Parameter:
        return cls(tensor, **attributes)

    def _is_initialized(self) -> bool:
        return self._init_func is None

    def initialize(self) -> None:
        """Run the initializer that a LazyGuard put off."""
        if self._init_func is None:
            raise AssertionError(f"initialize: {self.name} is not waiting to be initialized")
        self._fill(self._init_func)
        if is_recording():
            self._startup_func = self._init_func
            declare(self)
        del self._init_func

    def _restart(self) -> None:
        """For a startup Program that runs again."""
        self._fill(self._startup_func)

    def _fill(self, initializer: Callable[..., Any]) -> None:
        with switched(recording=False, grad_enabled=False), on_device(self.place.device):
            initializer(self)

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


Parameter.__module__ = "oars.nn.parameter"  # the name that pickles hold
_is_lazy = ContextVar("is_lazy", default=False)


def _lazily() -> Iterator[None]:
    before = _is_lazy.get()
    try:
        _is_lazy.set(True)
        yield
    finally:
        _is_lazy.set(before)


class LazyGuard(Block):
    """Parameters made within it hold zeros, which take no memory yet, until `initialize()`.

    >>> with oars.LazyGuard():
    ...     weight = oars.nn.Linear(1, 1, oars.nn.initializer.Constant(2)).weight
    >>> weight.item(), weight.initialize(), weight.item()
    (0.0, None, 2.0)
    """

    def __init__(self) -> None:
        super().__init__(_lazily)


class ParamAttr:
    """How a layer is to make one of its parameters.

    Args:
        name: The parameter's; by default one is made from the layer's.
        initializer: What fills it, in place of the layer's default.
        learning_rate: A factor on the optimizer's rate.
        regularizer: Its weight decay, in place of the optimizer's.
        trainable: Whether it gets a gradient.
        do_model_average: Whether `ModelAverage` includes it.
        need_clip: Whether the optimizer's `grad_clip` applies to it.

    >>> frozen = oars.ParamAttr(initializer=oars.nn.initializer.Constant(2), trainable=False)
    >>> weight = oars.nn.Linear(1, 1, weight_attr=frozen).weight
    >>> weight.item(), weight.stop_gradient
    (2.0, True)
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Callable[..., Any] | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        if not isinstance(name, str | None) or name == "":
            raise ValueError(f"ParamAttr: name must be a non-empty string or None, got {name!r}")
        self.name, self.initializer, self.learning_rate = name, initializer, learning_rate
        self.regularizer, self.trainable, self.need_clip = regularizer, trainable, need_clip
        self.do_model_average = do_model_average

    @staticmethod
    def _to_attr(attr: Any) -> Any:
        """From a name, an initializer, a regularizer, True or None. False, for none, stays."""
        if attr is False or isinstance(attr, ParamAttr):
            return attr
        if attr is None or attr is True or isinstance(attr, str):
            return ParamAttr(attr if isinstance(attr, str) and attr else None)
        if hasattr(attr, "_coeff"):  # its class belongs to the optimizers, which import this
            return ParamAttr(regularizer=attr)
        if not isinstance(attr, initializer.Initializer):
            raise TypeError(f"expected a ParamAttr, a name or an initializer, got {attr!r}")
        return ParamAttr(initializer=attr)


def create_parameter(
    shape: IntsLike,
    dtype: DTypeLike | None,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Callable[..., Any] | None = None,
) -> Any:
    """A new Parameter. By default a weight is drawn by `XavierUniform`, and a bias is zeros.

    Args:
        shape: Its sizes, none of them negative.
        dtype: None for the default dtype.
        name: Its name, if there is no `attr`.
        attr: A `ParamAttr`, an initializer or a name. False gives None in place of a parameter.
        is_bias: Whether it gets the defaults of a bias.
        default_initializer: What fills it, unless `attr` or `set_global_initializer` names another.

    >>> oars.create_parameter([2], "float32", is_bias=True).tolist()
    [0.0, 0.0]
    """
    attr = ParamAttr._to_attr(ParamAttr(name) if attr is None else attr)
    if attr is False:
        return None
    dtype = as_dtype(dtype)
    if hasattr(attr, "_derived"):  # a WeightNormParamAttr
        return attr._derived(shape, dtype, default_initializer)
    if is_recording() and (namesake := declared(attr.name, as_shape(shape), dtype)) is not None:
        return namesake  # in a Program, layers share a parameter by giving it one name
    parameter = Parameter(shape=shape, dtype=dtype, trainable=attr.trainable)
    kind = "b" if is_bias else "w"
    parameter.name = attr.name or unique_name.generate(
        f"{unique_name.generate('create_parameter')}.{kind}"
    )
    parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    parameter.regularizer, parameter.need_clip = attr.regularizer, attr.need_clip
    parameter.do_model_average = attr.do_model_average
    fill = attr.initializer or initializer.global_default(is_bias) or default_initializer
    is_drawn = dtype.is_inexact and not is_bias
    parameter._init_func = (
        fill or (initializer.XavierUniform if is_drawn else initializer.Constant)()
    )
    if not _is_lazy.get():
        parameter.initialize()
    return parameter
