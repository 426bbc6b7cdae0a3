"""Recurrent cells: one step of a recurrence."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant, Uniform
from _oars.layers.parameter import ParamAttr
from _oars.ops import full
from _oars.ops.arguments import as_int
from _oars.ops.nn.recurrence import recurrence, two_way_recurrence

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


def _map_shapes(function: Callable[[Sequence[int]], Tensor], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _map_shapes(function, each) for key, each in nest.items()}
    if all(isinstance(size, int | np.integer) for size in nest):
        return function(nest)
    return type(nest)(_map_shapes(function, each) for each in nest)


class RNNCellBase(Layer):
    """The base of a recurrent cell, whose `forward(inputs, states)` gives (outputs, new states)."""

    @property
    def state_shape(self) -> Any:
        """The shape of each state without the batch, nested as the states are."""
        raise NotImplementedError(f"{type(self).__name__} defines no state_shape")

    @property
    def state_dtype(self) -> Any:
        """One dtype for all the states, or one for each, nested as they are."""
        return self._dtype

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States to start a sequence from.

        Args:
            batch_ref: A tensor, or a nest of them, that tells the size of the batch.
            shape: Each state's without the batch, nested as they are; by default `state_shape`.
            dtype: By default, `state_dtype`.
            init_value: What fills them.
            batch_dim_idx: The axis of the batch in `batch_ref`.
        """
        batch = leaves(batch_ref)[0].dims[batch_dim_idx]
        kinds = leaves(dtype or self.state_dtype)

        def filled(shape: Sequence[int]) -> Tensor:
            sizes = shape[1:] if shape and shape[0] == -1 else shape
            kind = kinds.pop(0) if len(kinds) > 1 else kinds[0]
            return full([batch, *sizes], init_value, kind)

        return _map_shapes(filled, self.state_shape if shape is None else shape)


class BuiltInCell(RNNCellBase):
    """The weights of all the gates are stacked along the first axis.

    Args:
        input_size: The features of each step's input.
        hidden_size: The features of the state.
        weight_ih_attr, weight_hh_attr: A `ParamAttr`, an initializer or a name for the weights on
            the input and on the state.
        bias_ih_attr, bias_hh_attr: The same for their biases. False freezes one at 0.
    """

    def __init__(
        self, mode: str, input_size: int, hidden_size: int, attrs: tuple, proj_size: int = 0
    ) -> None:
        super().__init__()
        hidden_size = as_int(hidden_size, "hidden_size")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(
                f"{type(self).__name__}: hidden_size must be positive and above proj_size, "
                f"got {hidden_size} and {proj_size}"
            )
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.proj_size = proj_size
        rows = {"LSTM": 4, "GRU": 3}.get(mode, 1) * hidden_size
        self.weight_ih = self._parameter([rows, input_size], attrs[0])
        self.weight_hh = self._parameter([rows, proj_size or hidden_size], attrs[1])
        self.bias_ih = self._parameter([rows], attrs[2])
        self.bias_hh = self._parameter([rows], attrs[3])
        if proj_size:
            self.weight_ho = self._parameter([hidden_size, proj_size], attrs[1])

    def _parameter(self, shape: list[int], attr: Any) -> Tensor:
        """In Paddle's cells an attr of False freezes the parameter: weights at 1, biases at 0."""
        is_bias, limit = len(shape) == 1, 1 / math.sqrt(self.hidden_size)
        if attr is False:
            attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-limit, limit))

    @property
    def state_shape(self) -> Any:
        shape = (self.hidden_size,)
        return ((self.proj_size or self.hidden_size,), shape) if self.mode == "LSTM" else shape

    def unroll(
        self, x: Tensor, states: Any, lengths: Tensor | None = None, reverse: bool = False
    ) -> tuple[Tensor, Any]:
        """All the steps along the first axis of `x`."""
        outputs, *last = recurrence(x, *self._operands(x, states), self.mode, lengths, reverse)
        return outputs, self._nested(last)

    def unroll_both_ways(
        self, backward: BuiltInCell, x: Tensor, starts: Sequence[Any], lengths: Tensor | None
    ) -> tuple[Tensor, Any]:
        """With another cell of its mode for the way back."""
        states, weights = zip(self._operands(x, starts[0]), backward._operands(x, starts[1]))
        outputs, *last = two_way_recurrence(x, states, weights, self.mode, lengths)
        return outputs, (self._nested(last[: len(last) // 2]), self._nested(last[len(last) // 2 :]))

    def _operands(self, x: Tensor, states: Any) -> tuple[list[Tensor], list[Any]]:
        weights = [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh]
        weights += [self.weight_ho] if self.proj_size else []
        if states is None:
            states = self.get_initial_states(x, dtype=x.dtype, batch_dim_idx=1)
        return leaves(states), weights

    def _nested(self, states: list[Tensor]) -> Any:
        return tuple(states) if self.mode == "LSTM" else states[0]

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        states = self.unroll(inputs.unsqueeze(0), states)[1]
        return leaves(states)[0], states

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(BuiltInCell):
    """One step of Elman's network: `activation(x @ weight_ih.T + h @ weight_hh.T + biases)`.

    A call takes `[batch, input_size]` and perhaps a state, which is zeros by default. It gives the
    new state, `[batch, hidden_size]`, twice: as the output and as the state.

    Args:
        activation: "tanh" or "relu".

    >>> oars.nn.SimpleRNNCell(2, 3)(oars.ones([5, 2]))[0].shape
    paddle.Size([5, 3])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(f"SimpleRNNCell: expected 'tanh' or 'relu', got {activation!r}")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(f"RNN_{activation.upper()}", input_size, hidden_size, attrs)
        self.activation = activation

    def extra_repr(self) -> str:
        return super().extra_repr() + (", activation=relu" if self.activation == "relu" else "")


class LSTMCell(BuiltInCell):
    """One step of a long short-term memory, whose gates are input, forget, candidate and output.

    A call takes `[batch, input_size]` and perhaps the states (h, c), which are zeros by default. It
    gives the new h as its output, and the new (h, c). Each is `[batch, hidden_size]`.

    Args:
        proj_size: Unless it is 0, h is projected to this many features, fewer than `hidden_size`.

    >>> _, (h, c) = oars.nn.LSTMCell(2, 4, proj_size=3)(oars.ones([5, 2]))
    >>> h.shape, c.shape
    (paddle.Size([5, 3]), paddle.Size([5, 4]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("LSTM", input_size, hidden_size, attrs, proj_size)


class GRUCell(BuiltInCell):
    """One step of a gated recurrent unit, whose gates are reset, update and candidate.

    A call takes `[batch, input_size]` and perhaps a state, which is zeros by default. It gives the
    new state, `[batch, hidden_size]`, twice: as the output and as the state.

    >>> oars.nn.GRUCell(2, 3).weight_ih.shape
    paddle.Size([9, 2])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", input_size, hidden_size, attrs)
