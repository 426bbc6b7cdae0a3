"""Operators along an axis: reductions, norms and running totals."""

from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, is_before, operator, row
from _oars.ops.arguments import as_axis, as_ints
from _oars.ops.linalg.norms import vector_norm


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(
        x: Tensor,
        axis: Any = (),
        keepdim: bool = False,
        reduce_all: bool = False,
        dtype: DType | None = None,
        paddle_version: int | None = None,
    ) -> Tensor:
        axes = None if reduce_all else as_ints(axis) or None
        result = function(prims.cast(x, dtype or x.dtype), axis=axes, keepdim=keepdim)
        was_narrow = x.dtype is dtypes.int32 and is_before(paddle_version, 2_003_000)
        return prims.cast(result, dtype or (x.dtype if was_narrow else result.dtype))

    call.__name__ = function.__name__
    return call


def frobenius_norm(x: Tensor, axis: Any, keepdim: bool) -> Tensor:
    return vector_norm(x, 2, axis, keepdim)


_AXES = """x #axis=AxisTensor|AxisTensorList|dim ; keepdim=keep_dim reduce_all dtype=out_dtype
    paddle_version"""
for name in ("sum", "mean", "max", "min", "prod", "amax", "amin", "all", "any"):
    row(f"{name}/reduce_{name}", _reduction(getattr(ops, name)), _AXES)
    ignore(f"/reduce_{name}", "in_dtype")
for function in (ops.logsumexp, ops.nansum, frobenius_norm):
    row(function.__name__, _reduction(function), _AXES)
ignore("/frobenius_norm", "in_dtype")
row("mean_all/mean", ops.mean)
row("reduce_as", ops.reduce_as, "x target")
row("equal_all", ops.equal_all, "x y")
ignore("/equal_all", "axis")
row("/isfinite", lambda x: ops.isfinite(x).all())
row("/isinf", lambda x: ops.isinf(x).any())
row("/isnan", lambda x: ops.isnan(x).any())
row("l1_norm", lambda x: x.abs().sum())
row("squared_l2_norm", lambda x: x.square().sum().reshape([1]))
row("dist", ops.dist, "x y ; p")
row("renorm", ops.renorm, "x ; p axis max_norm")
row("trace", ops.trace, "x=Input ; offset axis1=dim1 axis2=dim2")


@operator("var/", "x ; axis keepdim unbiased correction")
def variance(
    x: Tensor, axis: Any = (), keepdim: bool = False, unbiased: bool = True, correction: float = 1
) -> Tensor:
    return ops.var(x, axis or None, keepdim=keepdim, correction=correction if unbiased else 0)


row(
    "std/",
    lambda x, **options: variance(x, **options).sqrt(),
    "x ; axis keepdim unbiased correction",
)


@operator("p_norm", "x ; porder axis keepdim asvector")
def p_norm(
    x: Tensor, porder: float = 2, axis: int = -1, keepdim: bool = False, asvector: bool = False
) -> Tensor:
    return vector_norm(x, porder, None if asvector else axis, keepdim)


ignore("p_norm", "epsilon")  # of its gradient


@operator("clip_by_norm", "x ; max_norm")
def clip_by_norm(x: Tensor, max_norm: float) -> Tensor:
    return x * (max_norm / vector_norm(x).clip(min=max_norm))


def _running(function: Callable[..., Tensor], start: float) -> Callable[..., Tensor]:
    def call(
        x: Tensor,
        axis: Any = -1,
        flatten: bool = False,
        exclusive: bool = False,
        reverse: bool = False,
    ) -> Tensor:
        x, axis = (x.flatten(), 0) if flatten else (x, as_axis(axis, x.ndim))
        x = x.flip(axis) if reverse else x
        x = prims.shifted(x, axis, 1, start) if exclusive else x
        total = function(x, axis, dtype=x.dtype)
        return total.flip(axis) if reverse else total

    call.__name__ = function.__name__
    return call


row("cumsum", _running(ops.cumsum, 0), "x $axis ; flatten exclusive reverse")
row("cumprod", _running(ops.cumprod, 1), "x ; axis=dim exclusive reverse")
row("logcumsumexp", _running(ops.logcumsumexp, -float("inf")), "x ; axis flatten exclusive reverse")
row("cummax", ops.cummax, "x ; axis dtype > Out Indices")
row("cummin", ops.cummin, "x ; axis dtype > Out Indices")
