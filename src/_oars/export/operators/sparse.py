"""Operators on COO tensors, which are the only sparse ones that Paddle's exporter can write."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.export.operators import norms
from _oars.export.operators.arrays import untraced
from _oars.export.operators.table import ignore, row
from _oars.sparse import binary, conversion, creation, shaping, unary
from _oars.sparse.nn import activation, windows
from _oars.sparse.nn.batch_norm import on_sites
from _oars.sparse.tensor import SparseTensor


class _Held(Tensor):
    """It passes for an empty tensor, since a plan reads the strides of all that it is handed."""

    def __init__(self, sparse: SparseTensor) -> None:
        self.sparse, self.array, self.dtype = sparse, np.empty(0, np.float32), dtypes.float32
        self._node = self._link = self._storage = None


def _row(names: str, function: Callable[..., Tensor], signature: str = "x") -> None:
    @functools.wraps(function)
    def call(**given: Any) -> Tensor:
        result = function(**{k: v.sparse if type(v) is _Held else v for k, v in given.items()})
        return _Held(result) if isinstance(result, SparseTensor) else result

    row(" ".join(f"{name}_sp/" for name in names.split()), untraced(call), signature)


def _convolved(x: Tensor, weight: Tensor, subm: bool, **window: Any) -> Tensor:
    """One operator serves images and volumes."""
    if x.ndim == 5:
        return (windows.subm_conv3d if subm else windows.conv3d)(x, weight, **window)
    return (windows.subm_conv2d if subm else windows.conv2d)(x, weight, **window)


def _batch_norm(x: Tensor, **given: Any) -> Tensor:
    return on_sites("batch_norm", functools.partial(norms.batch_norm, **given), x)


def _scaled(x: Tensor, scale: float, bias: float, bias_after_scale: bool) -> Tensor:
    return unary.mapped(ops.scale, x, scale, bias, bias_after_scale)


_UNARY = "abs asin asinh atan atanh expm1 isnan log1p sin sinh sqrt square tan tanh"
for name in _UNARY.split():
    _row(f"{name}_coo", getattr(unary, name))
for name in ("add", "subtract", "multiply", "divide"):
    _row(f"{name}_coo_coo {name}_coo_dense", getattr(binary, name), "x y")

_row("sparse_coo_tensor", creation.from_entries, "values indices ; shape")
_row("coo_to_dense", conversion.to_dense)
_row("coalesce", conversion.coalesce)
_row("values_coo", lambda x: x.values())
_row("indices", lambda x: x.indices())
_row("cast_coo", unary.cast, "x ; index_dtype value_dtype")
_row("pow_coo", unary.pow, "x ; factor")
_row("scale_coo", _scaled, "x ; scale bias bias_after_scale")
_row("divide_scalar_coo", binary.divide, "x ; y=scalar")
_row("transpose_coo", shaping.transpose, "x ; perm")
_row("reshape_coo", shaping.reshape, "x #shape")
_row("slice_coo", shaping.slice, "x #starts #ends ; axes")
_row("sum_coo", shaping.sum, "x #axis ; dtype keepdim")
_row("relu_coo", activation.relu)
_row("relu6_coo", activation.relu6)
_row("leaky_relu_coo", activation.leaky_relu, "x ; negative_slope=alpha")
_row("softmax_coo", activation.softmax, "x ; axis")
_row(
    "conv3d",
    _convolved,
    "x weight ; subm stride=strides padding=paddings dilation=dilations groups",
)
ignore("conv3d_sp/", "key")
_row(
    "batch_norm sync_batch_norm",
    _batch_norm,
    "x mean variance scale bias ; epsilon use_global_stats trainable_statistics",
)
ignore("batch_norm_sp/ sync_batch_norm_sp/", "momentum data_format")
