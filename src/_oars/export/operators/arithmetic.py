"""Operators that make numbers: constants, elementwise functions, reductions and products."""

from collections.abc import Callable, Sequence
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import LEGACY, ignore, operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_ints, as_scalar
from _oars.ops.linalg.norms import vector_norm
from _oars.programs.assertions import Assert

_UNARY = """abs acos acosh angle asin asinh atan atanh bitwise_not ceil conj cos cosh digamma erf
    erfinv exp expm1 floor i0 i0e i1 i1e imag lgamma log log10 log1p log2 logical_not real
    reciprocal rsqrt sigmoid sign sin sinh sqrt square tan tanh"""
for name in _UNARY.split():
    row(name, getattr(ops, name))
for name in ("isfinite", "isinf", "isnan"):
    row(f"{name}/{name}_v2", getattr(ops, name))
row("trunc", ops.trunc, "input=X")
row("polygamma", ops.polygamma, "x ; n")
row("round", ops.round, "x ; decimals")
row("pow", ops.pow, "x ; y=factor")
row("clip", ops.clip, "x $min $max")
row("cast", ops.cast, "x ; dtype=out_dtype")
row("assign share_data memcpy memcpy_d2h memcpy_h2d", ops.clone)
row("increment", lambda x, value: x + as_scalar(value, x.dtype), "x ; value=step")
row("where", lambda condition, x, y: ops.where(condition, x, y), "condition x y")
row("masked_fill", ops.masked_fill, "x mask value")
row("add_n/sum", ops.add_n, "*inputs=X")
row("lerp", ops.lerp, "x y weight")


def _aligned(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A legacy `axis` says where in the longer operand the shorter one's first axis lies."""

    def call(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
        if axis >= 0 and x.ndim != y.ndim and min(x.ndim, y.ndim):
            rank = max(x.ndim, y.ndim)
            x, y = (
                each.reshape([*each.dims[: rank - axis], *[1] * (rank - axis - each.ndim)])
                if each.ndim < rank
                else each
                for each in (x, y)
            )
        return function(x, y)

    call.__name__ = function.__name__
    return call


def divide(x: Tensor, y: Tensor) -> Tensor:
    return ops.divide(x, y, rounding_mode=None if x.dtype.is_inexact else "trunc")


_BINARY = """add/elementwise_add subtract/elementwise_sub
    remainder/elementwise_mod floor_divide/elementwise_floordiv maximum/elementwise_max
    minimum/elementwise_min fmax/elementwise_fmax fmin/elementwise_fmin equal not_equal less_than
    less_equal greater_than greater_equal logical_and logical_or logical_xor bitwise_and bitwise_or
    bitwise_xor copysign nextafter heaviside/elementwise_heaviside"""
for name in _BINARY.split():
    row(name, _aligned(getattr(ops, name.partition("/")[0])), "x y ; axis")
row("multiply/elementwise_mul", _aligned(Tensor.__mul__), "x y ; axis")
row("divide/elementwise_div", _aligned(divide), "x y ; axis")
row("elementwise_pow", _aligned(ops.pow), "x y ; axis")
row("complex", ops.complex, "real=X imag=Y")
row("atan2", ops.atan2, "x=X1 y=X2")


@operator("scale", "x $factor=ScaleTensor|scale ; bias bias_after_scale")
def scale(x: Tensor, factor: Any, bias: float = 0, bias_after_scale: bool = True) -> Tensor:
    return ops.scale(x, factor, bias, bias_after_scale)


@operator("full/", "; shape value str_value dtype")
@operator("full_with_tensor/", "$value #shape ; dtype")
@operator(
    "/fill_constant", "#shape=ShapeTensor|ShapeTensorList value=ValueTensor ; str_value dtype"
)
def full(shape: Any, dtype: DType, value: Any = 0, str_value: str = "") -> Tensor:
    if str_value and not isinstance(value, Tensor):  # the float beside it has fewer digits
        value = int(str_value) if str_value.lstrip("-").isdecimal() else float(str_value)
    return ops.full(shape, value, dtype)


@operator("full_int_array/", "; values=value dtype")
@operator(
    "assign_value",
    "; shape dtype values=values|fp32_values|fp64_values|int32_values|int64_values|bool_values",
)
def listed(values: list, dtype: DType, shape: Sequence[int] = (-1,)) -> Tensor:
    return ops.to_tensor(values, dtype).reshape(shape)


@operator(
    "full_batch_size_like/fill_constant_batch_size_like",
    "input ; shape dtype value input_dim_idx output_dim_idx",
)
def full_batch_size_like(
    input: Tensor, shape: list, dtype: DType, value: Any, input_dim_idx: int, output_dim_idx: int
) -> Tensor:
    sizes = [input.dims[input_dim_idx] if n == output_dim_idx else s for n, s in enumerate(shape)]
    return ops.full(sizes, value, dtype)


row("full_like/fill_any_like", ops.full_like, "x $fill_value=value ; dtype")
row("fill/fill_any", ops.full_like, "x $fill_value=value")
row("/fill_zeros_like", ops.zeros_like)
row("empty", ops.zeros, "#shape=ShapeTensor|ShapeTensorList ; dtype")
row("empty_like", ops.zeros_like, "x ; dtype")
row("eye", ops.eye, "$num_rows $num_columns ; dtype")
row("linspace", ops.linspace, "$start $stop $num ; dtype")
row("one_hot/one_hot_v2", F.one_hot, "x $num_classes=depth_tensor|depth")


@operator("arange/range", "start end step ; dtype")
def arange(start: Tensor, end: Tensor, step: Tensor, dtype: DType | None = None) -> Tensor:
    return ops.arange(start, end, step, dtype or start.dtype)


@operator("gaussian/gaussian_random", "#shape=ShapeTensor|ShapeTensorList ; mean std dtype")
def gaussian(shape: Any, mean: float, std: float, dtype: DType) -> Tensor:
    return ops.randn(shape, dtype) * std + mean


row("uniform/uniform_random", ops.uniform, "#shape=ShapeTensor|ShapeTensorList $min $max ; dtype")
row("randint", ops.randint, "#shape=ShapeTensor|ShapeTensorList ; low high dtype")
row("randperm", ops.randperm, "; n dtype")
row("bernoulli", ops.bernoulli)
row("poisson", ops.poisson)
row("assert/", Assert, "cond *data ; summarize > _")
row("multinomial", ops.multinomial, "x $num_samples ; replacement")


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(
        x: Tensor,
        axis: Any = (),
        keepdim: bool = False,
        reduce_all: bool = False,
        dtype: DType | None = None,
    ) -> Tensor:
        axes = None if reduce_all else as_ints(axis) or None
        return function(prims.cast(x, dtype or x.dtype), axis=axes, keepdim=keepdim)

    call.__name__ = function.__name__
    return call


for name in ("sum", "mean", "max", "min", "prod", "amax", "amin", "all", "any", "logsumexp"):
    signature = "x #axis=dim ; keepdim=keep_dim reduce_all dtype=out_dtype"
    row(
        f"{name}/reduce_{name}".replace("reduce_log", "log"),
        _reduction(getattr(ops, name)),
        signature,
    )
row("mean_all/mean", ops.mean)


@operator("p_norm", "x ; porder axis keepdim asvector")
def p_norm(x: Tensor, porder: float, axis: int, keepdim: bool, asvector: bool = False) -> Tensor:
    return vector_norm(x, porder, None if asvector else axis, keepdim)


def _extreme(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(
        x: Tensor, axis: Any, keepdims: bool, flatten: bool = False, dtype: DType | None = None
    ) -> Tensor:
        return function(x, None if flatten else axis, keepdims, dtype or dtypes.int64)

    call.__name__ = function.__name__
    return call


row("argmax/arg_max", _extreme(ops.argmax), "x $axis ; keepdims flatten dtype")
row("argmin/arg_min", _extreme(ops.argmin), "x $axis ; keepdims flatten dtype")
row("topk/top_k_v2/top_k", ops.topk, "x $k ; axis largest > Out Indices")


@operator("argsort", "x ; axis descending > Out Indices")
def argsort(x: Tensor, axis: int, descending: bool = False) -> tuple[Tensor, Tensor]:
    return ops.sort(x, axis, descending), ops.argsort(x, axis, descending)


def _running(function: Callable[..., Tensor], start: int) -> Callable[..., Tensor]:
    def call(
        x: Tensor, axis: int, flatten: bool = False, exclusive: bool = False, reverse: bool = False
    ) -> Tensor:
        x, axis = (x.flatten(), 0) if flatten else (x, axis)
        x = x.flip(axis) if reverse else x
        x = prims.shifted(x, axis % x.ndim, 1, start) if exclusive else x
        total = function(x, axis, dtype=x.dtype)
        return total.flip(axis) if reverse else total

    call.__name__ = function.__name__
    return call


row("cumsum", _running(ops.cumsum, 0), "x $axis ; flatten exclusive reverse")
row("cumprod", _running(ops.cumprod, 1), "x ; axis=dim exclusive reverse")

row("matmul/matmul_v2", ops.matmul, "x y ; transpose_x=trans_x transpose_y=trans_y")
row("bmm", ops.matmul, "x y")
row("dot", ops.dot, "x y")
row("addmm", ops.addmm, "input x y ; beta alpha")
row("einsum", lambda operands, equation: ops.einsum(equation, *operands), "*operands ; equation")


@operator("/matmul", "x y ; transpose_X transpose_Y alpha")
def scaled_matmul(
    x: Tensor, y: Tensor, transpose_X: bool = False, transpose_Y: bool = False, alpha: float = 1
) -> Tensor:
    return ops.matmul(x, y, transpose_X, transpose_Y) * alpha


@operator("/mul", "x y ; x_num_col_dims y_num_col_dims")
def flat_matmul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Tensor:
    product = x.flatten(x_num_col_dims) @ y.flatten(y_num_col_dims).flatten(0, -2)
    return product.reshape([*x.dims[:x_num_col_dims], *y.dims[y_num_col_dims:]])


ignore(" ".join(["cast", *(x for x in LEGACY if x.startswith("reduce_"))]), "in_dtype")
ignore("memcpy memcpy_d2h memcpy_h2d", "dst_place_type")
ignore("/one_hot_v2", "dtype=5 allow_out_of_range=False")
ignore("/fill_constant_batch_size_like", "str_value")
ignore("gaussian/gaussian_random uniform/uniform_random randint randperm", "seed")
ignore("/uniform_random", "diag_num=0 diag_step diag_val")
ignore("p_norm", "epsilon")
ignore("topk/top_k_v2 argsort", "sorted stable")
ignore("/matmul", "head_number=1")
