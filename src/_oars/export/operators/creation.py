"""Operators that make tensors: constants, ranges and random draws."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.sequences import own_batch
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_int, truncated

_SHAPE = "#shape=ShapeTensor|ShapeTensorList"
_BATCH = "input ; shape dtype input_dim_idx output_dim_idx"
VALUES = "values=values|fp32_values|fp64_values|int32_values|int64_values|bool_values"


@operator("full/", "; shape value str_value dtype")
@operator("full_with_tensor/", "$value #shape ; dtype")
@operator("/fill_constant", f"{_SHAPE} value=ValueTensor ; str_value dtype")
def full(
    shape: Any = (), dtype: DType = dtypes.float32, value: Any = 0, str_value: str = ""
) -> Tensor:
    if str_value and not isinstance(value, Tensor):  # the float beside it has fewer digits
        value = int(str_value) if str_value.lstrip("-").isdecimal() else float(str_value)
    return ops.full(shape, value, dtype)


ignore("full/", "input0")  # which the form in place overwrites


@operator("full_int_array", "; values=value dtype")
@operator("/fill", "; values=value dtype shape")
@operator("assign_value", f"; shape dtype {VALUES}")
def listed(values: list, dtype: DType, shape: Sequence[int] = (-1,)) -> Tensor:
    return ops.to_tensor(values, dtype).reshape(shape)


ignore("assign_value/", "input0")


def _batch_shape(
    input: Tensor, shape: Sequence[int], input_dim_idx: int = 0, output_dim_idx: int = 0
) -> list[int]:
    return [input.dims[input_dim_idx] if n == output_dim_idx else s for n, s in enumerate(shape)]


@operator(
    "full_batch_size_like/fill_constant_batch_size_like", f"{_BATCH} value str_value @offsets=Input"
)
def full_batch_size_like(
    input: Tensor,
    dtype: DType = dtypes.float32,
    value: Any = 0,
    str_value: str = "",
    offsets: Tensor | None = None,
    **place: Any,
) -> Tensor:
    """A batch of sequences has as many entries as sequences."""
    is_batch = not place.get("input_dim_idx") and own_batch(offsets, input)
    like = offsets[1:] if offsets is not None and is_batch else input
    return full(_batch_shape(like, **place), dtype, value, str_value)


row("full_like/fill_any_like", ops.full_like, "x $fill_value=value ; dtype")
row("fill/fill_any", ops.full_like, "x $fill_value=value|value_float")
ignore("/fill_any", "value_int")
row("/fill_zeros_like/fill_zeros_like2", lambda x: ops.zeros_like(x))
ignore("/fill_zeros_like2", "dtype")
row("empty", ops.zeros, f"{_SHAPE} ; dtype")
row("empty_like zeros_like/", ops.zeros_like, "x ; dtype")
row("ones_like/", ops.ones_like, "x ; dtype")
row("zeros/", ops.zeros, "; shape dtype")
row("ones/", ops.ones, "; shape dtype")
row("logspace", ops.logspace, "$start $stop $num $base ; dtype")
row("tril_indices", ops.tril_indices, "; row=rows col=cols offset dtype")
row("triu_indices", ops.triu_indices, "; row col offset dtype")


@operator("eye", "$num_rows $num_columns ; dtype")
def eye(num_rows: Any, num_columns: Any = -1, dtype: DType = dtypes.float32) -> Tensor:
    rows, columns = map(as_int, truncated([num_rows, num_columns]))
    return ops.eye(rows, None if columns == -1 else columns, dtype)


@operator("linspace", "start stop $num ; dtype")
def linspace(start: Tensor, stop: Tensor, num: Any, dtype: DType | None = None) -> Tensor:
    return ops.linspace(start, stop, num, dtype or start.dtype)


@operator("arange/range", "start end step ; dtype")
def arange(start: Tensor, end: Tensor, step: Tensor, dtype: DType | None = None) -> Tensor:
    return ops.arange(start, end, step, dtype or start.dtype)


row("range_v2/", ops.range, "start end step ; dtype")
_ONE_HOT = "x $num_classes=depth_tensor|depth ; dtype allow_out_of_range"


@operator("one_hot/one_hot_v2", _ONE_HOT)
def one_hot(
    x: Tensor, num_classes: Any, dtype: DType = dtypes.float32, allow_out_of_range: bool = False
) -> Tensor:
    if allow_out_of_range:
        return (x.unsqueeze(-1) == ops.arange(num_classes, dtype=x.dtype)).astype(dtype)
    return F.one_hot(x, num_classes).astype(dtype)


row("/one_hot", lambda x, **options: one_hot(x.squeeze(-1), **options), _ONE_HOT)


@operator("sequence_mask", "x $maxlen=MaxLenTensor ; dtype=out_dtype > Y")
def sequence_mask(x: Tensor, maxlen: Any = -1, dtype: DType = dtypes.int64) -> Tensor:
    return F.sequence_mask(x, None if as_int(maxlen) < 0 else maxlen, dtype)


@operator("gaussian/gaussian_random", f"{_SHAPE} ; mean std dtype")
def gaussian(shape: Any, mean: float = 0, std: float = 1, dtype: DType = dtypes.float32) -> Tensor:
    return ops.randn(shape, dtype) * std + mean


@operator("/gaussian_random_batch_size_like", f"{_BATCH} mean std")
def gaussian_batch(
    mean: float = 0, std: float = 1, dtype: DType = dtypes.float32, **place: Any
) -> Tensor:
    return gaussian(_batch_shape(**place), mean, std, dtype)


@operator("uniform_random_batch_size_like", f"{_BATCH} min max")
def uniform_batch(
    min: float = -1, max: float = 1, dtype: DType = dtypes.float32, **place: Any
) -> Tensor:
    return ops.uniform(_batch_shape(**place), dtype, min, max)


@operator("gaussian_inplace", "x ; mean std")
def gaussian_like(x: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    return gaussian(x.dims, mean, std, x.dtype)


@operator("uniform_inplace/uniform_random_inplace", "x ; min max")
def uniform_like(x: Tensor, min: float = -1, max: float = 1) -> Tensor:
    return ops.uniform(x.dims, x.dtype, min, max)


@operator("exponential", "x ; rate=lam|lambda")
def exponential(x: Tensor, rate: float = 1) -> Tensor:
    return -ops.log1p(-ops.rand(x.dims, x.dtype)) / rate


@operator("dirichlet", "alpha")
def dirichlet(alpha: Tensor) -> Tensor:
    draws = ops.standard_gamma(alpha)
    return draws / draws.sum(-1, keepdim=True)


row("uniform/uniform_random", ops.uniform, f"{_SHAPE} $min $max ; dtype")
row("randint", ops.randint, f"{_SHAPE} ; low high dtype")
row("randperm", ops.randperm, "; n dtype")
row("bernoulli", ops.bernoulli)
row("binomial", ops.binomial, "count prob")
row("poisson", ops.poisson)
row("standard_gamma", ops.standard_gamma)
row("multinomial", ops.multinomial, "x $num_samples ; replacement")
row("/sampling_id", lambda x: ops.multinomial(x).squeeze(-1))
ignore("/sampling_id", "min=0 max=1 seed")
_UNIFORM = (
    "uniform/uniform_random uniform_inplace/uniform_random_inplace uniform_random_batch_size_like"
)
ignore(_UNIFORM, "seed diag_num=0 diag_step diag_val")
# oars has a generator of its own, so no seed would give Paddle's draws.
ignore(
    "gaussian/gaussian_random/gaussian_random_batch_size_like gaussian_inplace randint randperm",
    "seed",
)
