"""Functions whose gradient is written by hand."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

from _oars.autograd.saved_tensors import pack, unpack
from _oars.engine import prims
from _oars.engine.autograd.writes import check_writable, overwrite
from _oars.engine.core.context import local, sizes_are_known, switched
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tape import Leaf, Parts, Results, TapeNode, check_saved
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, is_recording
from _oars.engine.runtime.trees import leaves, map_leaves, with_leaves


class PyLayerContext:
    """What `forward` leaves for `backward`. It may be given any attribute."""

    def __init__(self) -> None:
        self._saved: tuple[Any, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()
        self._not_inplace: tuple[Tensor, ...] = ()
        self._materialize_grads = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors. As in Paddle, `backward` sees what has been written to them since."""
        self._saved = tensors

    def saved_tensor(self) -> tuple[Any, ...]:
        """The saved tensors. Inputs and outputs have their histories, for higher derivatives."""
        return self._saved

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """These outputs get stop_gradient=True."""
        self._non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """If these inputs are returned, the outputs are new tensors."""
        self._not_inplace = args

    def set_materialize_grads(self, value: bool) -> None:
        """If False, `backward` gets None, and not zeros, for an output that nothing used."""
        self._materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """A gradient always has its output's dtype, so a `flag` of False only warns."""
        if not flag:
            warnings.warn("backward gets each gradient in its output's dtype", stacklevel=2)


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def _stored(x: Any) -> Tensor:
    """What stands for `x` on the tape: for a sparse tensor, its values."""
    return x._values if x.is_sparse() else x


def _sparse_ones(tensors: Sequence[Tensor]) -> dict[int, Any]:
    return {position: x.detach() for position, x in enumerate(tensors) if x.is_sparse()}


def _squeezed(dims: Sequence[int]) -> list[int]:
    return [size for size in dims if size != 1]


def _position(tensor: Any, tensors: Sequence[Tensor]) -> int | None:
    return next((n for n, each in enumerate(tensors) if each is tensor), None)


class _Backward(TapeNode):
    """A PyLayer's call, on the tape. `groups` counts the tensors in each argument that has any."""

    __slots__ = ("ctx", "groups", "is_freed", "layer", "outputs", "results", "saved", "sparse")

    def __init__(
        self, layer: type[PyLayer], ctx: Any, groups: list[list[Tensor]], outputs: list[Tensor]
    ) -> None:
        inputs = list(itertools.chain(*groups))
        super().__init__([x.history for x in inputs], (), outputs[0].dtype)
        self.layer, self.ctx, self.groups = layer, ctx, [len(group) for group in groups]
        self.outputs = [Spec(x.dims, x.dtype) for x in map(_stored, outputs)]
        self.results = Results(len(outputs))
        self.sparse = _sparse_ones(inputs), _sparse_ones(outputs)

    def save(self, flowing: dict[int, Tensor]) -> None:
        """An output is kept by its position: its node points here, and would make a cycle."""
        positions = {id(output): position for position, output in flowing.items()}

        def kept(x: Any) -> Any:
            if not isinstance(x, Tensor) or isinstance(x.history, Leaf) or x.is_sparse():
                return x
            return x.alias(None if id(x) in positions else x.history)

        tree, _ = pack(map_leaves(kept, self.ctx._saved))
        self.saved = tree, [positions.get(id(x)) for x in _tensors(self.ctx._saved)]
        self.is_freed = False
        self.ctx._saved = self.ctx._non_differentiable = self.ctx._not_inplace = ()

    def pull_back(self, grad: Parts, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        check_saved(self.layer.__name__, None if self.is_freed else (), 0)
        tree, ctx = unpack(self.saved[0]), self.ctx
        restored = [
            x if position is None else x.alias(self.results.node(self, position, x))
            for x, position in zip(_tensors(tree), self.saved[1])
        ]
        grads = [grad.get(position) for position in range(len(self.outputs))]
        if ctx._materialize_grads:
            grads = [
                prims.filled(like, 0) if g is None else g for g, like in zip(grads, self.outputs)
            ]
        grads = [g if g is None else prims.copy(g) for g in grads]  # `backward` may write to them
        sparse_inputs, sparse_outputs = self.sparse
        for n, x in sparse_outputs.items():
            grads[n] = None if grads[n] is None else x._as_gradient(grads[n])
        ctx._saved = with_leaves(tree, Tensor, restored)
        try:
            found = self._for_each_input(self.layer.backward(ctx, *grads))
        finally:
            ctx._saved = ()
        for n, x in sparse_inputs.items():
            found[n] = x._seeded(found[n], f"{self.layer.__name__}.backward")[1]
        return [self._checked(g, node, n) for n, (g, node) in enumerate(zip(found, self.inputs))]

    def _for_each_input(self, result: Any) -> list[Any]:
        given = list(result) if isinstance(result, list | tuple) else [result]
        if len(given) == len(self.groups):
            given = [[None] * size if g is None else g for g, size in zip(given, self.groups)]
        found = leaves(given)
        if len(found) > len(self.inputs) or any(self.inputs[len(found) :]):
            raise ValueError(
                f"{self.layer.__name__}.backward must return a gradient for each of the "
                f"{len(self.inputs)} input tensors, got {len(found)}"
            )
        return found + [None] * (len(self.inputs) - len(found))

    def _checked(self, grad: Any, node: TapeNode | None, position: int) -> Tensor | None:
        if grad is None:
            return None
        rule = f"{self.layer.__name__}.backward must return None"
        if node is None:
            raise ValueError(f"{rule} for input {position}, which has stop_gradient=True")
        if isinstance(grad, Tensor) and _squeezed(grad.dims) == _squeezed(node.dims):
            grad = prims.reshape(grad, dims=node.dims)
        if not isinstance(grad, Tensor) or grad.dims != node.dims:
            found = list(grad.dims) if isinstance(grad, Tensor) else type(grad).__name__
            raise ValueError(f"{rule} or shape {list(node.dims)} for input {position}, got {found}")
        return prims.cast(
            grad.alias(grad.history if local.context.grad_enabled else None), node.dtype
        )

    def release(self) -> None:
        if self.saved[1]:
            self.saved, self.is_freed = ((), []), True


class PyLayer:
    """Subclass it with two static methods, and call it through `apply`.

    `forward(ctx, ...)` runs off the tape. `backward(ctx, *grads)` gets a gradient for each tensor
    that `forward` returned, and returns one, or None, for each tensor that it took.

    >>> class Reversed(oars.autograd.PyLayer):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.clone()
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return -grad
    >>> x = oars.to_tensor([3.0], stop_gradient=False)
    >>> oars.grad(Reversed.apply(x), x)[0].tolist()
    [-1.0]
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: Any, *args: Any) -> Any:
        raise NotImplementedError("a PyLayer must define backward to have a gradient")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and put `backward` on the tape."""
        if is_recording():
            return Mode.main.record(cls.apply, args, kwargs)
        context, ctx = local.context, PyLayerContext()
        arguments = (*args, *kwargs.values())
        groups = [found for x in arguments if not isinstance(x, dict) and (found := _tensors(x))]
        inputs = list(map(_stored, itertools.chain(*groups)))
        is_needed = context.grad_enabled and any(x.history for x in inputs)
        if is_needed and context.interpreter is not None and sizes_are_known():
            raise Untraceable(f"{cls.__name__} has a backward that is written in Python")
        versions = [x.storage.writes for x in inputs]
        with switched(grad_enabled=False):
            result = cls.forward(ctx, *args, **kwargs)
        outputs = _tensors(result)
        if not outputs:
            raise ValueError(f"{cls.__name__}.forward must return a Tensor, got {result!r}")
        if not is_needed:
            return result
        changed = [x for x, version in zip(inputs, versions) if x.storage.writes != version]
        step = _Backward(cls, ctx, groups, outputs)
        flowing = {
            position: _stored(x)
            for position, x in enumerate(outputs)
            if x.dtype.is_inexact and _position(x, ctx._non_differentiable) is None
        }
        finished = []
        for position, x in enumerate(map(_stored, outputs)):
            node = step.results.node(step, position, x) if position in flowing else None
            is_in_place = (
                _position(x, changed) is not None and _position(x, ctx._not_inplace) is None
            )
            finished.append(_with_history(x, node, inputs, is_in_place))
        # An input that comes back unchanged was saved as the input.
        step.save(
            {n: x for n, x in flowing.items() if finished[n] is x or _position(x, inputs) is None}
        )
        for position, like in step.sparse[1].items():
            finished[position] = like._with_values(finished[position])
        return with_leaves(result, Tensor, finished)


def _with_history(
    x: Tensor, node: TapeNode | None, inputs: list[Tensor], is_in_place: bool
) -> Tensor:
    if is_in_place and node is not None:
        check_writable(x)
        overwrite(x, x.alias(node))
        return x
    if any(x.storage is each.storage for each in inputs):
        x = prims.copy(x.alias())  # so that a later write to it cannot pass the input's history by
    return x.alias(node)
