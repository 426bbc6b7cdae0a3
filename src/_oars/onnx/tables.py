"""The writers: functions that append the ONNX operators for a primitive, or for a whole op.

A primitive's writer gets an Emitter, its result's Spec, its inputs and its params. An op's gets
the first two and then the op's arguments, with Terms for tensors. Where that one raises
Unexportable, the op is written as the primitives that it is made of.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from _oars.engine.core.dim import Dim
from _oars.engine.core.primitive import Primitive
from _oars.engine.runtime.trees import leaves
from _oars.onnx.terms import Term, Unexportable

Writer = TypeVar("Writer", bound=Callable[..., Any])
PRIMITIVES: dict[Primitive, Callable[..., Any]] = {}
WHOLE_OPS: dict[Callable[..., Any], Callable[..., Any]] = {}


def writes(*subjects: Any) -> Callable[[Writer], Writer]:
    def add(writer: Writer) -> Writer:
        for each in subjects:
            (PRIMITIVES if isinstance(each, Primitive) else WHOLE_OPS)[each] = writer
        return writer

    return add


def require(*conditions: Any) -> None:
    if not all(conditions):
        raise Unexportable


def plain(*values: Any) -> bool:
    """Whether they are known now, as an attribute must be."""
    return not any(isinstance(each, Term | Dim) for each in leaves(values))


def alike(x: Term, *others: Any) -> bool:
    """Whether those that are given have one dtype of floats."""
    return x.dtype.is_floating_point and all(y is None or y.dtype is x.dtype for y in others)
