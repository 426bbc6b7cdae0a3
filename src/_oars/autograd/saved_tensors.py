"""Lets a program choose how the tensors that gradients need are kept."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from _oars.engine.autograd.rules import pull_back_eagerly
from _oars.engine.core.context import local, switched
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.overrides import Block
from _oars.engine.core.primitive import RECORDERS, Application, Primitive, Spec
from _oars.engine.core.tape import TapeNode, writes_to
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, map_leaves


class _Packed:
    """What `pack_hook` made of a tensor, and that tensor's history."""

    def __init__(self, tensor: Tensor, hooks: saved_tensors_hooks) -> None:
        self._unpack, self._node = hooks.unpack_hook, tensor.history
        self._spec = Spec(tensor.dims, tensor.dtype)
        with switched(grad_enabled=False):
            self.payload = hooks.pack_hook(tensor.alias())

    def unpacked(self) -> Tensor:
        with switched(grad_enabled=False):
            tensor = self._unpack(self.payload)
        if not isinstance(tensor, Tensor) or (tensor.dims, tensor.dtype) != self._spec:
            wanted = f"a {self._spec.dtype.label} tensor of shape {list(self._spec.dims)}"
            raise ValueError(f"backward: unpack_hook must return {wanted}, got {tensor!r}")
        return tensor.alias(self._node)


def pack(tree: Any) -> tuple[Any, list[Tensor]]:
    """`tree` as it is to be kept, and the tensors still in it, which must not be overwritten."""
    recorder = RECORDERS.get(threading.get_ident()) if local.context.interpreter is None else None
    if isinstance(recorder, saved_tensors_hooks):
        tree = map_leaves(lambda x: _Packed(x, recorder) if isinstance(x, Tensor) else x, tree)
    kept = leaves([x.payload if isinstance(x, _Packed) else x for x in leaves(tree)])
    return tree, [x.alias() for x in kept if isinstance(x, Tensor) and not x.is_sparse()]


def unpack(tree: Any) -> Any:
    return map_leaves(lambda x: x.unpacked() if isinstance(x, _Packed) else x, tree)


class _PackedApplication(Application):
    __slots__ = ()

    def pull_back(self, grad: Any, wanted: Sequence[TapeNode | None]) -> Sequence[Any]:
        packed, self.values = self.values, unpack(self.values)
        try:
            return pull_back_eagerly(self.primitive, self.arguments(grad), wanted)
        finally:
            self.values = packed

    def release(self) -> None:
        self.saved, self.values = None, {}


class saved_tensors_hooks(Block):
    """In here, the tape keeps what `pack_hook` gives for each tensor that a gradient needs.

    The backward pass gets the tensor again from `unpack_hook`. Ops run on NumPy meanwhile, since
    a fused kernel keeps what it needs by itself.

    >>> x = oars.to_tensor([3.0], stop_gradient=False)
    >>> with oars.autograd.saved_tensors_hooks(oars.Tensor.numpy, oars.to_tensor):
    ...     y = x * x
    >>> oars.grad(y, x)[0].tolist()
    [6.0]
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        super().__init__(self._packing)

    def _packing(self) -> Iterator[None]:
        not_while_tracing("it uses saved_tensors_hooks")
        if recorder := local.context.recorder:
            recorder.flush("saved_tensors_hooks begins")
        before = RECORDERS.get(thread := threading.get_ident())
        with switched(compile_from=sys.maxsize, recorder=None):
            try:
                RECORDERS[thread] = self
                yield
            finally:
                if before is None:
                    del RECORDERS[thread]
                else:
                    RECORDERS[thread] = before

    def __call__(  # type: ignore[override]
        self,
        primitive: Primitive,
        inputs: Sequence[TapeNode | None],
        values: dict[str, Any],
        saved: Sequence[Tensor],
        writes: int,
        out: Tensor,
    ) -> Application:
        """The tape's node for a call, in the place of `Application`."""
        if not saved:
            return Application(primitive, inputs, values, saved, writes, out)
        # The hooks see the inputs in their own order, as in Paddle, and not in that of the rules.
        places = dict(save for rule in primitive.gradients if rule for save in rule.saves)
        names = sorted(places, key=lambda name: getattr(places[name], "start", places[name]))  # type: ignore[arg-type]
        values, kept = pack({name: values[name] for name in (*names, *values) if name in values})
        return _PackedApplication(primitive, inputs, values, kept, writes_to(kept), out)
