"""The function behind Paddle's convolution layers, which their subclasses call."""

from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.conv import conv1d, conv2d, conv3d
from _oars.ops.nn.spatial import PaddingLike


def conv_nd(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    padding_algorithm: str | None = None,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    channel_dim: int = 1,
    op_type: str = "conv2d",
    use_cudnn: bool = True,
    name: str | None = None,
) -> Tensor:
    """`op_type` and `use_cudnn` pick one of Paddle's kernels; here the weight's shape does."""
    if weight.ndim not in (3, 4, 5):
        raise ValueError(f"_conv_nd: weight must have 3, 4 or 5 axes, got {weight.ndim}")
    if padding_algorithm in ("SAME", "VALID"):
        padding = padding_algorithm
    convolve = (conv1d, conv2d, conv3d)[weight.ndim - 3]
    return convolve(x, weight, bias, stride, padding, dilation, groups, data_format)
