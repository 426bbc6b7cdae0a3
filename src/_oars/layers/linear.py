"""Layers that are a table of weights: fully connected, bilinear and embedding."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import listed
from _oars.layers.base import Layer
from _oars.layers.parameter import Parameter
from _oars.ops import nn as F
from _oars.ops.nn.embedding import padding_row
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

__all__ = ["Bilinear", "Embedding", "Linear"]


class Linear(Layer):
    """A fully connected layer: `x @ weight + bias`, with a weight of `[in_features, out_features]`.

    Args:
        in_features, out_features: The size of the last axis of the input and of the result. The
            other axes stay.

    >>> oars.nn.Linear(3, 2)(oars.ones([5, 3])).shape
    paddle.Size([5, 2])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        (inputs, outputs), dtype = self.weight.dims, self.weight.dtype.label
        return listed(in_features=inputs, out_features=outputs, dtype=dtype, name=self.name)


class Bilinear(Layer):
    """Takes two batches of vectors, and gives `x1[n] @ weight[k] @ x2[n] + bias[k]` at `[n, k]`.

    Args:
        in1_features, in2_features: The features of the two inputs, which are matrices.
        out_features: The features of the result.

    >>> oars.nn.Bilinear(2, 3, 4)(oars.ones([5, 2]), oars.ones([5, 3])).shape
    paddle.Size([5, 4])
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._in1_features, self._in2_features = in1_features, in2_features
        self._out_features, self._name = out_features, name
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        outputs, first, second = self.weight.dims
        sizes = listed(in1_features=first, in2_features=second, out_features=outputs)
        return f"{sizes}, {listed(dtype=self.weight.dtype.label, name=self._name)}"


@arguments_of(F.embedding)
class Embedding(Layer):
    """A trained table of vectors. A call takes indices, and gives `[*their shape, embedding_dim]`.

    Args:
        num_embeddings: The table's rows.
        embedding_dim: The features of each.

    >>> oars.nn.Embedding(10, 2, padding_idx=0)(oars.to_tensor([0])).tolist()
    [[0.0, 0.0]]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._size = size = [num_embeddings, embedding_dim]
        if min(size) <= 0:
            raise ValueError(f"Embedding: both sizes must be positive, got {size}")
        self._num_embeddings, self._embedding_dim = size
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq, self._name = sparse, scale_grad_by_freq, name
        self._weight_attr = weight_attr
        padding = padding_row(padding_idx, num_embeddings)
        if _weight is None:
            self.weight = self.create_parameter(size, weight_attr, device=device)
            if padding_idx is not None:
                with switched(recording=False, grad_enabled=False):
                    self.weight[padding] = 0
        elif list(_weight.dims) == size:
            self.weight = Parameter(_weight)
        else:
            raise ValueError(f"Embedding: _weight must have shape {size}, got {list(_weight.dims)}")
        if _freeze:
            self.weight.stop_gradient = True

    @property
    def padding_idx(self) -> int | None:
        return self._padding_idx

    @padding_idx.setter
    def padding_idx(self, value: int | None) -> None:
        self._padding_idx = value

    @spelled(input="x")
    def forward(self, x: Tensor) -> Tensor:
        options = self._max_norm, self._norm_type, self._sparse, self._scale_grad_by_freq
        return F.embedding(x, self.weight, self._padding_idx, *options)

    def extra_repr(self) -> str:
        return f"{self._num_embeddings}, {self._embedding_dim}, " + listed(
            {"padding_idx": None},
            padding_idx=self._padding_idx,
            sparse=self._sparse,
            scale_grad_by_freq=self._scale_grad_by_freq,
            name=self._name,
        )
