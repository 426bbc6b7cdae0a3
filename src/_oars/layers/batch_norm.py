"""Batch normalisation, as layers."""

from __future__ import annotations

from typing import Any

from _oars.communication.groups import is_initialized
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import listed
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant
from _oars.layers.normalising import Normalising
from _oars.layers.parameter import ParamAttr
from _oars.layers.sync_norm import sync_batch_norm
from _oars.ops import nn as F
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.channels import FORMATS
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

_OLD_NAMES = {"hard_swish": "hardswish", "hard_sigmoid": "hardsigmoid", "tanh_shrink": "tanhshrink"}


@arguments_of(Normalising, F.batch_norm)
class _BatchNormBase(Normalising):
    """The running statistics are parameters that are not trained, as in Paddle's checkpoints.

    Args:
        num_features: The number of channels.
        name: What the running statistics' names start with.
    """

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice(data_format, FORMATS, "data_format")
        self._momentum, self._epsilon, self._data_format = momentum, epsilon, data_format
        self._use_global_stats, self._name = use_global_stats, name
        names = (f"{name}_mean", f"{name}_variance") if name else (None, None)
        self._create(num_features, weight_attr, bias_attr, *names)

    def _check_data_format(self, input: str | None = None) -> None:
        """For subclasses, whose own `forward` calls it."""
        check_choice(input or self._data_format, FORMATS, "data_format")

    def _create(self, size: int, weight_attr: Any, bias_attr: Any, *names: str | None) -> None:
        if as_dtype(self._dtype).is_half:  # too coarse for small steps to add up
            self._dtype = dtypes.float32
        self._num_features = size
        self.weight, self.bias = self._affine(size, weight_attr, bias_attr)
        self._mean, self._variance = (
            self.create_parameter([size], ParamAttr(name, Constant(start), trainable=False))
            for name, start in zip(names, (0.0, 1.0))
        )

    def _normalised(
        self, x: Tensor, training: bool, data_format: str, use_global_stats: bool | None
    ) -> Tensor:
        tensors = x, self._mean, self._variance, self.weight, self.bias
        return F.batch_norm(
            *tensors, training, self._momentum, self._epsilon, data_format, use_global_stats
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        return self._normalised(input, self.training, self._data_format, self._use_global_stats)

    def extra_repr(self) -> str:
        return listed(
            {"data_format": "NCHW"},
            num_features=self._num_features,
            momentum=self._momentum,
            epsilon=self._epsilon,
            data_format=self._data_format,
            name=self._name,
        )


class BatchNorm1D(_BatchNormBase):
    """Normalises each channel of `[N, C]` or `[N, C, L]`, as `BatchNorm2D` does for images."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class BatchNorm2D(_BatchNormBase):
    """Brings each channel of `[N, C, H, W]` to mean 0 and variance 1; then scales and shifts it.

    In training it measures the batch, and updates the running `_mean` and `_variance`. After `eval`
    it uses those.

    >>> list(oars.nn.BatchNorm2D(3).state_dict())
    ['weight', 'bias', '_mean', '_variance']
    """

    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    """Normalises each channel of `[N, C, D, H, W]`, as `BatchNorm2D` does for images."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class SyncBatchNorm(_BatchNormBase):
    """Normalises each channel of a tensor of 2 to 5 dimensions, as `BatchNorm2D` does for images.

    After `init_parallel_env`, it measures the batches of all ranks as one.
    """

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name
        )
        # Paddle's checkpoints have these two even when they are turned off.
        if self.weight is None:
            self.weight = self.create_parameter(
                [num_features], ParamAttr(None, Constant(1.0), trainable=False)
            )
        if self.bias is None:
            self.bias = self.create_parameter(
                [num_features], ParamAttr(trainable=False), is_bias=True
            )

    @spelled(x="input")
    def forward(self, input: Tensor) -> Tensor:
        measures = self.training if self._use_global_stats is None else not self._use_global_stats
        if not (measures and is_initialized()):
            return super().forward(input)
        self._check_input_dim(input)
        settings = self._momentum, self._epsilon, self._data_format, self.full_name()
        return sync_batch_norm(input, self._mean, self._variance, self.weight, self.bias, *settings)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replace each BatchNorm1D, 2D and 3D in `layer` by one of these, on its parameters."""
        if isinstance(layer, _BatchNormBase) and not isinstance(layer, SyncBatchNorm | BatchNorm):
            new = cls(
                layer._num_features, layer._momentum, layer._epsilon, data_format=layer._data_format
            )
            new._parameters = layer._parameters.copy()
            new.weight, new.bias = layer.weight, layer.bias
            new.training, new._use_global_stats = layer.training, layer._use_global_stats
            return new
        for name, child in list(layer._sub_layers.items()):
            if child is not None:
                layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer


class BatchNorm(_BatchNormBase):
    """The older form of `BatchNorm2D`, for a tensor of any rank, which an activation may follow.

    Args:
        num_channels: The size of the channels' axis.
        act: The name of a function in `nn.functional` to apply to the result.
        is_test: Whether to behave as after `eval` from the start.
        param_attr: A `ParamAttr`, an initializer or a name for the scale.
        data_layout: "NCHW" for channels on axis 1, or "NHWC" for channels last.
        in_place, do_model_average_for_mean_and_var: They change no result.
        moving_mean_name, moving_variance_name: Names for the running statistics.
        use_global_stats: Whether to use the running statistics even in training.
        trainable_statistics: Whether to use the batch's statistics even after `eval`.

    >>> oars.nn.BatchNorm(1, act="relu", epsilon=0.0)(oars.to_tensor([[2.0], [6.0]])).tolist()
    [[0.0], [1.0]]
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        Layer.__init__(self, dtype=dtype)
        if act is not None and not hasattr(F, _OLD_NAMES.get(act, act)):
            raise ValueError(f"BatchNorm: act must name an activation, got {act!r}")
        self._act, self._is_test, self._data_layout = act, is_test, data_layout
        self._momentum, self._epsilon = momentum, epsilon
        self._param_attr, self._in_place = param_attr, in_place
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        self._create(num_channels, param_attr, bias_attr, moving_mean_name, moving_variance_name)

    def forward(self, input: Tensor) -> Tensor:
        # Unlike the newer layers' False, this one's leaves the choice to the mode.
        use_running = self._use_global_stats or (False if self._trainable_statistics else None)
        training = self.training and not self._is_test
        result = self._normalised(input, training, self._data_layout, use_running)
        return getattr(F, _OLD_NAMES.get(self._act, self._act))(result) if self._act else result

    def extra_repr(self) -> str:
        return ""
