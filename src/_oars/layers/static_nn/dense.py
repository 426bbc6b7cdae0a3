"""Layer functions of products and look-ups."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers import Constant
from _oars.layers.static_nn.parts import Maker, layer_function
from _oars.ops import nn as F
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.channels import channel_axis


@layer_function
def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A new linear layer with `size` outputs, over all but the first `num_flatten_dims` axes.

    If `x` is a list, each of its tensors has a weight of its own, and the products are summed.

    >>> oars.static.nn.fc(oars.ones([2, 3, 4]), 5, activation="tanh").shape
    paddle.Size([2, 5])
    """
    inputs = [x] if isinstance(x, Tensor) else list(x)
    attrs = weight_attr if isinstance(weight_attr, list) else [weight_attr] * len(inputs)
    make, products = Maker("fc", name, inputs[0].dtype), []
    for each, attr in zip(inputs, attrs, strict=True):
        if not (num_flatten_dims and (features := each.dims[num_flatten_dims:])):
            raise ValueError(f"fc: {list(each.shape)} has no axes after {num_flatten_dims}")
        weight = make.weight((math.prod(make.known(features)), size), attr)
        products.append(each.flatten(num_flatten_dims) @ weight)
    bias = make.bias((size,), bias_attr)
    result = sum(products[1:] if bias is None else [*products[1:], bias], products[0])
    return make.activated(result, activation)


@layer_function
def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Tensor:
    """For each row of the matrices `x` and `y`, `size` new bilinear forms of the two, plus a bias.

    >>> oars.static.nn.bilinear_tensor_product(oars.ones([2, 3]), oars.ones([2, 4]), 5).shape
    paddle.Size([2, 5])
    """
    make = Maker("bilinear_tensor_product", name, x.dtype)
    weight = make.weight((size, x.dims[-1], y.dims[-1]), param_attr)
    return make.activated(F.bilinear(x, y, weight, make.bias((1, size), bias_attr)), act)


@layer_function
def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """The rows of a new table at the indices `input`.

    Args:
        size, dtype: The table's shape, `[rows, width]`, and its dtype.
        is_sparse: Whether its gradient holds only the rows that were read, in eager mode.
        is_distributed: Changes nothing: without a parameter server, each process has the table.
        padding_idx: An index that gives zeros and gets no gradient. It may count from the end.

    >>> oars.static.nn.embedding(oars.to_tensor([4]), [5, 2], padding_idx=-1).tolist()
    [[0.0, 0.0]]
    """
    table = Maker("embedding", None, dtype).weight(tuple(size), param_attr)
    return F.embedding(input, table, padding_idx, sparse=is_sparse)


@layer_function
def prelu(
    x: Tensor, mode: str, param_attr: Any = None, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """`x` where it is positive, and elsewhere `x` times a new slope, which starts as 0.25.

    Args:
        mode: One slope for "all", one for each "channel", or one for each "element" of a sample.
        data_format: Where the channels are, as in "NCHW" or "NHWC".

    >>> oars.static.nn.prelu(oars.to_tensor([[-4.0, 4.0]]), "element").tolist()
    [[-1.0, 4.0]]
    """
    check_choice(mode, ("all", "channel", "element"), "prelu: mode")
    make = Maker("prelu", name, x.dtype)
    if mode == "channel":
        size = x.dims[channel_axis(x, data_format)]
        shape = (1, size, 1, 1) if data_format[1] == "C" else (1, 1, 1, size)
        return F.prelu(x, make.weight(shape, param_attr, Constant(0.25)).flatten(), data_format)
    slope = make.weight((1,) if mode == "all" else (1, *x.dims[1:]), param_attr, Constant(0.25))
    return ops.where(x > 0, x, x * slope.squeeze(0))


@layer_function
def nce(
    input: Tensor,
    label: Tensor,
    num_total_classes: int,
    sample_weight: Tensor | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Sequence[float] | None = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Tensor:
    """The noise-contrastive loss of a new classifier, as `[N, 1]`.

    Each row learns to tell its true classes from a few that are drawn at random.

    Args:
        input: Features of shape `[N, D]`.
        label: The true classes, of shape `[N, T]`.
        num_total_classes: How many there are. Each has a row of weights and a bias.
        sample_weight: A factor for each row's loss, of shape `[N, 1]`.
        num_neg_samples: How many classes are drawn for each row; by default 10.
        sampler: "uniform", "log_uniform" for classes in order of frequency, or "custom_dist".
        custom_dist: For that sampler, the probability of each class.
        seed: Unless it is 0, every run draws the same classes.
        is_sparse: As for `embedding`.

    >>> oars.static.nn.nce(oars.ones([2, 3]), oars.to_tensor([[0], [7]]), 8).shape
    paddle.Size([2, 1])
    """
    check_choice(sampler, ("uniform", "log_uniform", "custom_dist"), "nce: sampler")
    if input.ndim != 2 or label.ndim != 2:
        raise ValueError(f"nce: input and label must be matrices, got {input.shape}, {label.shape}")
    make, draws = Maker("nce", name, input.dtype), int(num_neg_samples or 10)
    weight = make.weight((num_total_classes, input.dims[1]), param_attr)
    bias = make.bias((num_total_classes, 1), bias_attr)
    noise = _noise(sampler, num_total_classes, custom_dist)
    chances = ops.uniform([input.dims[0], draws], "float64", 0.0, 1.0, seed)
    drawn = ops.searchsorted(noise.cumsum(), chances, right=True).clip(max=num_total_classes - 1)

    def log_odds(classes: Tensor) -> Tensor:
        """That each of these is a true class, and no noise."""
        scores = (F.embedding(classes, weight, sparse=is_sparse) * input.unsqueeze(1)).sum(2)
        if bias is not None:
            scores = scores + F.embedding(classes, bias).squeeze(2)
        return F.log_sigmoid(scores) - (noise[classes] * draws).log().astype(input.dtype)

    loss = F.softplus(-log_odds(label)).sum(1) + F.softplus(log_odds(drawn)).sum(1)
    loss = loss.unsqueeze(1) / (draws + 1)
    return loss if sample_weight is None else loss * sample_weight.reshape([-1, 1])


def _noise(sampler: str, count: int, custom_dist: Sequence[float] | None) -> Tensor:
    if sampler == "uniform":
        return ops.full([count], 1 / count, "float64")
    if sampler == "log_uniform":
        return (1 / ops.arange(1, count + 1, dtype="float64")).log1p() / math.log(count + 1)
    if custom_dist is None or len(custom_dist) != count:
        raise ValueError(f"nce: custom_dist must have a probability for each of {count} classes")
    return ops.to_tensor(custom_dist, "float64")
