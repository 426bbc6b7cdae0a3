"""The members that Paddle's Tensor has from outside the tensor API, and those that oars lacks."""

import hashlib
from typing import Any, NoReturn

from _oars.compat.adapters import sparse  # noqa: F401 - it attaches its members
from _oars.compat.modules import lacking, resolve
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Program

_ABSENT = "get_map_tensor get_selected_rows rows set_string_list set_vocab"


class _AbsentMember:
    """A `__getattr__` on Tensor would serve too, but would slow every read of an attribute."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError(lacking(f"paddle.Tensor.{self._name}"))


def create_parameter(
    shape: Any,
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Any:
    """`oars.create_parameter`, with this tensor's elements as the `shape`.

    `dtype`, `name`, `attr`, `is_bias` and `default_initializer` are as for that function.
    """
    create = resolve("paddle", "create_parameter")
    return create(shape, dtype, name, attr, is_bias, default_initializer)


def block(x: Tensor) -> Program:
    """What libraries hand to an initializer, beside the tensor."""
    return Mode.main.global_block()


class _PrivateMembers(Tensor):
    def _is_initialized(self) -> bool:
        """Whether it holds memory."""
        return 0 not in self.dims

    def _clear_data(self) -> None:
        self.get_tensor()._clear()

    def _clear_dataptr(self) -> None:
        """Let go of the memory, and keep the shape and the history, for a later `backward`."""
        self.data = self.new_zeros([]).expand(self.dims)

    def _share_buffer_to(self, target: Tensor) -> None:
        if (target.dims, target.dtype) != (self.dims, self.dtype):
            raise ValueError("_share_buffer_to: both tensors must have one shape and dtype")
        target.data = self

    def _numel(self) -> int:
        return self.size

    def _grad_ivar(self) -> Tensor | None:
        return self.grad

    def _set_grad_ivar(self, value: Tensor) -> None:
        self.grad = value

    def _copy_gradient_from(self, source: Tensor) -> None:
        self.grad = source.grad

    def _zero_grads(self) -> None:
        self.clear_gradient()

    def _inplace_version(self) -> int:
        return self.inplace_version

    def _offset(self) -> int:
        return self.offset

    def _slice(self, begin_idx: int, end_idx: int) -> Tensor:
        return self.detach()[begin_idx:end_idx]

    def _share_underline_tensor_to(self, target: Tensor) -> None:
        target.data = self

    def _md5sum(self) -> str:
        return hashlib.md5(self.numpy().tobytes(), usedforsecurity=False).hexdigest()

    def _use_gpudnn(self, use_gpudnn: bool = True) -> Tensor:
        """Paddle's choice between kernels, of which oars has one."""
        return self

    _clear = _clear_data
    _is_dense_tensor_hold_allocation = _is_initialized


def attach() -> None:
    absent = {name: _AbsentMember(name) for name in _ABSENT.split()}
    present = {"block": property(block), "create_parameter": create_parameter}
    private = {k: v for k, v in vars(_PrivateMembers).items() if callable(v)}
    for name, member in (absent | present | private).items():
        setattr(Tensor, name, member)
