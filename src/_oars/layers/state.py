"""A layer's tensors as a whole: saving, loading and converting them."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.places import Place, XPUPlace, as_place, gpu_place
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.deferred import defer, thunk_for
from _oars.layers.hooks import add_hook
from _oars.layers.tree import Tree
from _oars.methods.gradients import HookHandle
from _oars.ops.creation.conversion import as_elements_for, as_tensor
from _oars.utils.docstrings import arguments_of
from _oars.utils.interrupts import uninterrupted
from _oars.utils.spellings import Order, spelled

State = dict[str, Any]
Kinds = type | Iterable[type] | None


def _loaded(data: Any, dtype: dtypes.DType) -> Tensor:
    return as_tensor(as_elements_for(data, dtype), dtype)


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _convert(tensor: Tensor, wanted: DType | Place) -> None:
    """The tensor stays the same object, since optimizers hold it."""
    if wanted != (tensor.place if isinstance(wanted, Place) else tensor.dtype):
        with switched(recording=False, grad_enabled=False):
            grad = tensor.grad
            if tensor._is_deferred and (thunk := thunk_for(lambda x: x.to(wanted), tensor)):
                stop, tensor._node, tensor._paused = tensor.stop_gradient, None, None
                defer(tensor, thunk).stop_gradient = stop
            elif tensor.is_sparse():
                tensor.data = tensor.to(wanted)
            else:  # not the parameter's own `to`, which libraries replace
                tensor.data = Tensor.to(tensor, wanted)
            tensor.grad = None if grad is None else grad.to(wanted)


class Stateful(Tree):
    def __init__(self, dtype: DTypeLike | None) -> None:
        super().__init__()
        self._dtype = dtype or dtypes.get_default_dtype()
        self._state_dict_hooks: dict[int, Callable[[State], State | None]] = {}

    def register_state_dict_hook(self, hook: Callable[[State], State | None]) -> HookHandle:
        """Runs `hook` on the state dict once this layer's entries are in. It may return another."""
        return add_hook(self._state_dict_hooks, hook)

    def _collect(
        self, state: State, prefix: str, deep: bool, hooked: bool, attached: bool, whole: bool
    ) -> State:
        left_out = () if whole else self._non_persistable_buffer_names_set
        buffers = {name: each for name, each in self._buffers.items() if name not in left_out}
        for name, tensor in (self._parameters | buffers).items():
            if tensor is not None:
                state[prefix + name] = tensor if attached else tensor.detach()
        for name, layer in self._sub_layers.items():
            if deep and layer is not None:
                state = layer._collect(state, f"{prefix}{name}.", deep, hooked, attached, whole)
        for hook in list(self._state_dict_hooks.values()):
            if hooked and (changed := hook(state)) is not None:
                state = changed
        return state

    @spelled(
        Order(2, str, "prefix keep_vars"), {"keep_vars": False}, prefix="structured_name_prefix"
    )
    def state_dict(
        self,
        destination: State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> State:
        """The parameters and persistable buffers, by their dotted paths.

        Args:
            destination: A dict to add them to, in place of a new one.
            include_sublayers: Whether those of sublayers are included.
            structured_name_prefix: What each key starts with.
            use_hook: Whether the hooks of `register_state_dict_hook` run.
            keep_vars: Whether the values are the tensors themselves, or else detached. With
                `prefix`, PyTorch's spelling, they are detached by default.
        """
        state = OrderedDict() if destination is None else destination
        return self._collect(
            state, structured_name_prefix, include_sublayers, use_hook, keep_vars, whole=False
        )

    @arguments_of(state_dict)
    def to_static_state_dict(
        self,
        destination: State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> State:
        """`state_dict`, with the buffers that are not persistable too."""
        state = OrderedDict() if destination is None else destination
        return self._collect(
            state, structured_name_prefix, include_sublayers, use_hook, keep_vars, whole=True
        )

    def _obtain_parameters_buffers(
        self,
        destination: State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> State:
        """`state_dict` without its hooks, whatever a subclass has made of that."""
        state = OrderedDict() if destination is None else destination
        return self._collect(state, structured_name_prefix, include_sublayers, False, True, False)

    def _matched(
        self, state: Mapping[str, Any], by_path: bool
    ) -> tuple[list[tuple[Tensor, Tensor]], dict[str, str], list[str]]:
        """The tensors with their new values, why the others have none, and the unused keys."""
        pairs, problems, used = [], {}, set()
        with switched(recording=False, grad_enabled=False):
            for path, tensor in self._obtain_parameters_buffers().items():
                key = path if by_path else tensor.name
                if key not in state:
                    # Libraries match the words of these two messages.
                    problems[key] = "it is not found in the provided dict."
                elif (value := _loaded(state[key], tensor.dtype)).dims != tensor.dims:
                    problems[key] = (
                        f"it receives a shape {list(value.dims)}, "
                        f"but the expected shape is {list(tensor.dims)}."
                    )
                else:
                    pairs.append((tensor, value))
                    used.add(key)
        return pairs, problems, [key for key in state if key not in used]

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in the values that fit, and return the keys that were missing and unexpected.

        As in Paddle, a value that is absent or of another shape is skipped with a warning.

        Args:
            state_dict: Tensors or arrays, which are converted to each parameter's dtype.
            use_structured_name: Whether the keys are dotted paths, or else the tensors' own names.
        """
        pairs, problems, unexpected = self._matched(state_dict, use_structured_name)
        for key, problem in problems.items():
            warnings.warn(f"set_state_dict: skipped {key}, since {problem}", stacklevel=2)
        with uninterrupted():
            for tensor, value in pairs:
                tensor.set_value(value)
        return list(problems), unexpected

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Loads tensors by their dotted paths, and returns the missing and the unexpected keys.

        Args:
            state_dict: Tensors or arrays, which are converted to each parameter's dtype.
            strict: Whether any key or shape that does not match raises, before anything is loaded.
            assign: Whether to share the tensors' memory, and not copy it.
        """
        pairs, problems, unexpected = self._matched(state_dict, by_path=True)
        if strict and (problems or unexpected):
            reasons = dict.fromkeys(unexpected, "the layer has no such tensor") | problems
            listed = "".join(f"\n  {key}: {reason}" for key, reason in reasons.items())
            raise RuntimeError(f"load_state_dict: the state does not fit the layer:{listed}")
        with uninterrupted():
            for tensor, value in pairs:
                if assign:
                    tensor.data = value
                else:
                    tensor.set_value(value)
        return IncompatibleKeys(list(problems), unexpected)

    def _cast(self, dtype: DType, floats_only: bool = False, excluded: Kinds = None) -> Self:
        kinds = (excluded,) if isinstance(excluded, type) else tuple(excluded or ())
        for layer in self.modules():
            if not isinstance(layer, kinds):
                layer._cast_own(dtype, floats_only)
        return self

    def _cast_own(self, dtype: DType, floats_only: bool) -> None:
        self._dtype = dtype.label
        for tensor in self.parameters(False) + self.buffers(False):
            keeps = dtype.is_inexact and not tensor.dtype.is_inexact  # indices, masks and counts
            if tensor.dtype in dtypes.FLOATS or not (floats_only or keeps):
                _convert(tensor, dtype)

    def to(
        self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Moves or converts the parameters and buffers in place, and returns the layer.

        Args:
            device: A place, or its name such as "gpu:0". None leaves them where they are.
            dtype: Their new dtype, though integers never become floats. None keeps it.
            blocking, non_blocking: They change no result.
        """
        return self._to_impl(device, dtype)

    def _to_impl(
        self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        include_sublayers: bool = True,
        floating_only: bool = False,
    ) -> Self:
        """Under Paddle's name, since libraries that replace `to` call it."""
        if device is not None:
            place = as_place(device)
            for tensor in self.parameters(include_sublayers) + self.buffers(include_sublayers):
                _convert(tensor, place)
        if dtype is not None:
            cast = self._cast if include_sublayers else self._cast_own
            cast(as_dtype(dtype), floating_only)
        return self

    def astype(self, dtype: DTypeLike | None = None) -> Self:
        """Converts the parameters and buffers to `dtype` in place, as `to` does."""
        return self.to(dtype=dtype)

    def type(self, dst_type: DTypeLike) -> Self:
        """Converts the parameters and buffers to `dst_type` in place, as `to` does."""
        return self.to(dtype=dst_type)

    def double(self) -> Self:
        """Converts the floating-point parameters and buffers to float64, in place."""
        return self._cast(dtypes.float64, floats_only=True)

    def half(self) -> Self:
        """Converts the floating-point parameters and buffers to float16, in place."""
        return self.float16()

    def float(self, excluded_layers: Kinds = None) -> Self:
        """Converts the floats to float32, but in layers of the classes `excluded_layers`."""
        return self._cast(dtypes.float32, True, excluded_layers)

    def float16(self, excluded_layers: Kinds = None) -> Self:
        """Converts the floats to float16, but in layers of the classes `excluded_layers`."""
        return self._cast(dtypes.float16, True, excluded_layers)

    def bfloat16(self, excluded_layers: Kinds = None) -> Self:
        """Converts the floats to bfloat16, but in layers of the classes `excluded_layers`."""
        return self._cast(dtypes.bfloat16, True, excluded_layers)

    def cpu(self) -> Self:
        """Moves the parameters and buffers to the CPU, in place."""
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        """Moves the parameters and buffers to a GPU: `device` is its number or its place."""
        return self.to(gpu_place(device) if isinstance(device, int | None) else device)

    def xpu(self, device: Any = None) -> Self:
        """Asks for the XPU `device`, which oars refuses."""
        return self.to(XPUPlace(device or 0) if isinstance(device, int | None) else device)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freezes all parameters or, if `requires_grad`, lets them be trained."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Fills the parameters' gradients with zeros or, without `set_to_zero`, drops them."""
        for parameter in self.parameters():
            parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the parameters' gradients or, without `set_to_none`, fills them with zeros."""
        self.clear_gradients(not set_to_none)
