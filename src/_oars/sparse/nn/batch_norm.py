"""Batch normalisation of the channels that a sparse tensor stores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers import batch_norm as dense
from _oars.layers.base import Layer
from _oars.sparse.entries import distinct, with_sparse_axes
from _oars.sparse.tensor import SparseTensor
from _oars.utils.docstrings import arguments_of


def on_sites(caller: str, forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The sites are the batch of a dense layer."""
    if not isinstance(x, SparseTensor) or x.ndim < 2:
        raise TypeError(f"{caller}: expected a sparse Tensor with its channels last")
    sites = distinct(with_sparse_axes(x, x.ndim - 1))
    return sites._with_values(forward(sites._values))


class BatchNorm(dense.BatchNorm1D):
    """Standardises each channel of a COO tensor over its sites, and then scales and shifts it.

    The channels are the last axis. Positions with nothing stored do not count, and stay empty.

    Args:
        num_features: How many channels there are.
        momentum: The share of the running mean and variance that a training step keeps.
        epsilon: Added to the variance.
        data_format: A layout's name, such as "NDHWC" or "NHWC". The channels are last in any case.
        use_global_stats: Whether to use the running statistics; None means in evaluation only.
    """

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        options = weight_attr, bias_attr, data_format, use_global_stats, name
        super().__init__(num_features, momentum, epsilon, *options)

    def forward(self, input: Tensor) -> Tensor:
        return on_sites(type(self).__name__, super().forward, input)


@arguments_of(BatchNorm)
class SyncBatchNorm(dense.SyncBatchNorm):
    """Batch norm of a COO tensor's sites. After `init_parallel_env`, those of all ranks count."""

    def forward(self, x: Tensor) -> Tensor:
        return on_sites(type(self).__name__, super().forward, x)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replace each batch norm in `layer`, sparse or dense, by a synchronised one."""
        if isinstance(layer, dense._BatchNormBase) and not isinstance(layer, BatchNorm):
            return dense.SyncBatchNorm.convert_sync_batchnorm(layer)
        return super().convert_sync_batchnorm(layer)
