"""Weights that are computed from other parameters.

The weight is worked out whenever it is read, and never stored, so such layers trace.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar

from _oars import ops
from _oars.autograd.modes import no_grad
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.conv import Conv1DTranspose, Conv2DTranspose, Conv3DTranspose
from _oars.layers.initializers import Assign
from _oars.layers.linear import Linear
from _oars.layers.parameter import ParamAttr
from _oars.ops.arguments import as_axis, as_working
from _oars.utils.docstrings import arguments_of

L = TypeVar("L", bound=Layer)


def _plain_weight(layer: Layer, name: str) -> Tensor:
    if name in layer._derived:
        raise RuntimeError(f"the layer's {name} is already normalised")
    return layer.get_parameter(name)


def _add_parameter(layer: Layer, name: str, value: Tensor, like: Any) -> None:
    attr = ParamAttr(initializer=Assign(value), trainable=like.trainable)
    layer.add_parameter(name, layer.create_parameter(value.dims, attr, value.dtype))


@dataclass
class _WeightNorm:
    name: str
    axis: int | None

    def lengths(self, v: Tensor) -> Tensor:
        others = [axis for axis in range(v.ndim) if axis != self.axis]
        squares = as_working(v).square()
        return ((squares.sum(others, keepdim=True) if others else squares) + 1e-12).sqrt()

    def __call__(self, layer: Layer) -> Tensor:
        v, g = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        lengths = self.lengths(v)
        return (v * (g.reshape(lengths.dims) / lengths)).astype(v.dtype)


def weight_norm(layer: L, name: str = "weight", dim: int | None = 0) -> L:
    """Trains a weight's length apart from its direction, and returns the layer.

    Args:
        layer: The layer that has the weight. It is changed in place.
        name: The weight's attribute. Its length and direction get this with "_g" and "_v".
        dim: The axis along which each position has a length; None or -1 for one length in all.

    >>> list(oars.nn.utils.weight_norm(oars.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_v', 'weight_g']
    """
    weight = _plain_weight(layer, name)
    derive = _WeightNorm(name, None if dim in (None, -1) else as_axis(dim, weight.ndim))
    with switched(recording=False, grad_enabled=False):
        lengths = derive.lengths(weight).reshape([] if derive.axis is None else [-1])
        _add_parameter(layer, f"{name}_v", weight, weight)
        _add_parameter(layer, f"{name}_g", lengths.astype(weight.dtype), weight)
    delattr(layer, name)
    layer._derived[name] = derive
    return layer


def remove_weight_norm(layer: L, name: str = "weight") -> L:
    """Undoes `weight_norm`: the weight `name` of `layer`, as it now is, is a parameter again.

    >>> layer = oars.nn.utils.weight_norm(oars.nn.Linear(2, 3))
    >>> list(oars.nn.utils.remove_weight_norm(layer).state_dict())
    ['bias', 'weight']
    """
    if not isinstance(layer._derived.get(name), _WeightNorm):
        raise ValueError(f"remove_weight_norm: the layer's {name} has no weight_norm")
    with switched(recording=False, grad_enabled=False):
        weight = layer._derived.pop(name)(layer)
    _add_parameter(layer, name, weight, layer._parameters.pop(f"{name}_v"))
    delattr(layer, f"{name}_g")
    return layer


@dataclass
class _SpectralNorm:
    name: str
    axis: int
    iterations: int
    eps: float

    def matrix(self, weight: Tensor) -> Tensor:
        return weight.moveaxis(self.axis, 0).reshape([weight.dims[self.axis], -1])

    def unit(self, vector: Tensor) -> Tensor:
        return vector / vector.norm().clip(min=self.eps)

    def parts(self, layer: Layer) -> list[Tensor]:
        return [getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v")]

    @no_grad()
    def iterate(self, layer: Layer, inputs: tuple) -> None:
        weight, u, v = self.parts(layer)
        matrix = self.matrix(weight)
        for _ in range(self.iterations if layer.training else 0):
            ops.assign(self.unit(u @ matrix), v)
            ops.assign(self.unit(matrix @ v), u)

    def __call__(self, layer: Layer) -> Tensor:
        weight, u, v = self.parts(layer)
        # Copies, since the layer may be called again before this call's gradient is taken.
        return weight / (u.clone() @ (self.matrix(weight) @ v.clone()))


@arguments_of(weight_norm)
def spectral_norm(
    layer: L,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> L:
    """Divides a weight by its largest singular value, and returns the layer.

    Args:
        name: The weight's attribute. The trained parameter gets this with "_orig".
        n_power_iterations: By how many steps each call in training refines the estimate of that
            value.
        eps: The least that a singular vector's norm counts as.
        dim: The axis of the outputs: by default 1 for Linear and transposed convolutions, else 0.

    >>> list(oars.nn.utils.spectral_norm(oars.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_orig', 'weight_u', 'weight_v']
    """
    if n_power_iterations < 1:
        raise ValueError(f"spectral_norm: needs 1 or more iterations, got {n_power_iterations}")
    if dim is None:
        inputs_first = Linear, Conv1DTranspose, Conv2DTranspose, Conv3DTranspose
        dim = int(isinstance(layer, inputs_first))
    weight = _plain_weight(layer, name)
    derive = _SpectralNorm(name, as_axis(dim, weight.ndim), n_power_iterations, eps)
    with switched(recording=False, grad_enabled=False):
        for part, size in zip("uv", derive.matrix(weight).dims):
            layer.register_buffer(f"{name}_{part}", derive.unit(ops.randn([size], weight.dtype)))
    layer.add_parameter(f"{name}_orig", layer._parameters.pop(name))
    layer._derived[name] = derive
    layer.register_forward_pre_hook(derive.iterate)
    return layer
