"""Applies a primitive's gradient rules. Broadcasting is undone here, once for all of them."""

import math
from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core.context import local
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.tensor import Tensor

_ELEMENTWISE = Kind.ELEMENTWISE


def apply_rules(
    primitive: Primitive, values: dict[str, Any], wanted: Sequence[Any]
) -> list[Tensor | None]:
    """A gradient for each input that has a Spec in `wanted`. `values` is what rules may name."""
    grads: list[Tensor | None] = []
    for like in wanted:
        if like is None:
            grads.append(None)
            continue
        position = len(grads)
        rule: Any = (
            primitive.gradient(position) if primitive.variadic else primitive.gradients[position]
        )
        if rule.takes is None:
            grad = rule.function(values["g"])
        elif rule.is_joint:
            return rule.function(*rule.takes(values | {"wanted": wanted}))
        else:
            values["like"], values["position"] = like, position
            grad = rule.function(*rule.takes(values))
        if grad is not None and grad.array.shape != like.dims:
            grad = prims.sum_to(grad, like.dims)
        grads.append(grad)
    return grads


def pull_back_eagerly(
    primitive: Primitive, values: dict[str, Any], wanted: Sequence[Any]
) -> list[Tensor | None]:
    """The same, with all the rules of a large call fused into one plan."""
    context, kind = local.context, primitive.kind
    if kind is _ELEMENTWISE:
        work = values["g"].array.size
    else:
        work = math.prod(wanted[0].dims) if kind is Kind.REDUCTION else -1
    if context.interpreter is not None or work < context.compile_from:
        return apply_rules(primitive, values, wanted)
    names = [name for name, value in values.items() if isinstance(value, Tensor)]
    params = {name: value for name, value in values.items() if name not in names}
    specs = tuple(like and Spec(like.dims, like.dtype) for like in wanted)

    def all_rules(*tensors: Tensor) -> list[Tensor]:
        grads = apply_rules(primitive, params | dict(zip(names, tensors)), specs)
        return [grad for grad in grads if grad is not None]

    key = (primitive, specs, *names, *params.items())
    grads = iter(context.compiler.fuse(key, all_rules, [values[name] for name in names]))
    return [spec and next(grads) for spec in specs]
