"""All of a model's parameters as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable

from _oars import ops
from _oars.autograd.modes import no_grad
from _oars.engine.core.tensor import Tensor


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of the elements of `parameters`, end to end, as a new leaf.

    >>> oars.nn.utils.parameters_to_vector(oars.nn.Linear(2, 3).parameters()).shape
    paddle.Size([9])
    """
    vector = ops.concat([each.detach().flatten() for each in parameters])
    vector.stop_gradient = False
    return vector


@no_grad()
def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copies the pieces of the vector `vec` into `parameters`, undoing `parameters_to_vector`.

    >>> layer = oars.nn.Linear(2, 1)
    >>> oars.nn.utils.vector_to_parameters(oars.arange(3.0), layer.parameters())
    >>> layer.bias.item()
    2.0
    """
    parameters = list(parameters)
    sizes = [math.prod(each.dims) for each in parameters]
    if vec.dims != (sum(sizes),):
        raise ValueError(
            f"vector_to_parameters: expected shape [{sum(sizes)}], got {list(vec.dims)}"
        )
    for parameter, piece in zip(parameters, vec.split(sizes)):
        ops.assign(piece.reshape(parameter.dims).astype(parameter.dtype), parameter)
