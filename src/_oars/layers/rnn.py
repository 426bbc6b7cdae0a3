"""Recurrent networks: cells run along sequences, in one or both directions, and stacked."""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from _oars.engine.core.dim import is_known
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, map_leaves, with_leaves
from _oars.layers.applying import listed
from _oars.layers.base import Layer
from _oars.layers.cells import BuiltInCell, GRUCell, LSTMCell, SimpleRNNCell
from _oars.layers.containers import LayerList
from _oars.layers.nests import choose_rows, map_together, stacked
from _oars.ops import arange, concat, stack, where
from _oars.ops import nn as F
from _oars.ops.nn.recurrence import time_steps
from _oars.programs.scans import scan
from _oars.utils.docstrings import arguments_of

__all__ = ["GRU", "LSTM", "RNN", "BiRNN", "SimpleRNN"]


def _swapped(x: Tensor) -> Tensor:
    return x.transpose([1, 0, *range(2, x.ndim)]).contiguous()


def _step_by_step(
    cell: Any, inputs: Any, states: Any, lengths: Tensor | None, reverse: bool, kwargs: dict
) -> tuple[Any, Any]:
    """The cell's Python may have effects, so it runs for each step if those can be counted."""
    if states is None:
        states = cell.get_initial_states(inputs, batch_dim_idx=1)
    if not is_known(leaves(inputs)[0].dims[0]):
        return _scanned(cell, inputs, states, lengths, reverse, kwargs)
    steps = list(zip(*map(time_steps, leaves(inputs)), strict=True))
    for time in range(len(steps))[:: -1 if reverse else 1]:
        steps[time], new = cell(with_leaves(inputs, Tensor, steps[time]), states, **kwargs)
        states = new if lengths is None else choose_rows(lengths > time, new, states)
    return stacked(steps), states


def _scanned(
    cell: Any, inputs: Any, states: Any, lengths: Tensor | None, reverse: bool, kwargs: dict
) -> tuple[Any, Any]:
    start, sequences, nests = leaves(states), leaves(inputs), list[Any]()
    if lengths is not None:
        sequences.append(arange(sequences[0].dims[0]).unsqueeze(-1) < lengths.astype("int64"))

    def step(*tensors: Tensor) -> list[Tensor]:
        old, given = with_leaves((states, inputs), Tensor, tensors)
        outputs, new = cell(given, old, **kwargs)
        nests[:] = new if lengths is None else choose_rows(tensors[-1], new, old), outputs
        return leaves(nests)

    results = scan(step, start, sequences, reverse)
    return tuple(with_leaves(nests, Tensor, results))[::-1]


def _padded_with(padding: Tensor | float, outputs: Tensor, lengths: Tensor) -> Tensor:
    is_live = arange(outputs.dims[0]).unsqueeze(-1) < lengths.astype("int64")
    return where(is_live.unsqueeze(-1), outputs, padding)


def _idle_outputs(cell: BuiltInCell, inputs: Tensor, states: Any) -> Tensor:
    """What each step gives from states that stand still, as one step of a larger batch."""
    steps, rows, features = inputs.dims
    states = None if states is None else map_leaves(lambda each: each.tile([steps, 1]), states)
    outputs, _ = cell.unroll(inputs.reshape([1, steps * rows, features]), states)
    return outputs.reshape([steps, rows, outputs.dims[-1]])


def _is_plain(cell: Any) -> bool:
    """Whether its steps run no code of the user's."""
    is_built_in = getattr(cell.forward, "__func__", None) is BuiltInCell.forward
    return is_built_in and not (cell._forward_pre_hooks or cell._forward_post_hooks)


def run_cell(
    cell: Any,
    inputs: Any,
    states: Any,
    lengths: Tensor | None,
    reverse: bool,
    time_major: bool,
    kwargs: dict,
) -> tuple[Any, Any]:
    inputs = inputs if time_major else map_leaves(_swapped, inputs)
    kwargs = dict(kwargs)
    zeroes_padding = kwargs.pop("_zeroes_padding", False)
    if _is_plain(cell) and not kwargs:
        outputs, last = cell.unroll(inputs, states, lengths, reverse)
        if lengths is not None and not zeroes_padding:
            idle = _idle_outputs(cell, inputs, states if reverse else last)
            outputs = _padded_with(idle, outputs, lengths)
    else:
        outputs, last = _step_by_step(cell, inputs, states, lengths, reverse, kwargs)
        if lengths is not None and zeroes_padding:
            outputs = _padded_with(0, outputs, lengths)
    return outputs if time_major else map_leaves(_swapped, outputs), last


class RNN(Layer):
    """Runs a cell along sequences.

    A call takes `[batch, time, ...]`, and perhaps `initial_states` and each row's
    `sequence_length`. It gives the outputs of all steps, and the last states. Past its length a
    row's states stand still, and each output is a step from them.

    Args:
        cell: A layer that takes (inputs, states), and gives (outputs, new states).
        is_reverse: Whether to run from the last step to the first.
        time_major: Whether inputs and outputs are `[time, batch, ...]`.

    >>> outputs, state = oars.nn.RNN(oars.nn.GRUCell(2, 3))(oars.ones([5, 7, 2]))
    >>> outputs.shape, state.shape
    (paddle.Size([5, 7, 3]), paddle.Size([5, 3]))
    """

    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        return run_cell(
            self.cell,
            inputs,
            initial_states,
            sequence_length,
            self.is_reverse,
            self.time_major,
            kwargs,
        )


@arguments_of(RNN)
class BiRNN(Layer):
    """Runs one cell forwards and another backwards, and joins their outputs' features.

    It is called as `RNN` is, but its states are a pair: one for each direction.

    Args:
        cell_fw, cell_bw: The cells for the two directions.

    >>> both = oars.nn.BiRNN(oars.nn.GRUCell(2, 3), oars.nn.GRUCell(2, 3))
    >>> both(oars.ones([5, 7, 2]))[0].shape
    paddle.Size([5, 7, 6])
    """

    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        starts = (None, None) if initial_states is None else initial_states
        if not isinstance(starts, list | tuple) or len(starts) != 2:
            raise ValueError("BiRNN: initial_states must be a pair, one for each direction")
        forward, backward = self.cell_fw, self.cell_bw
        is_one_op = _is_plain(forward) and _is_plain(backward) and forward.mode == backward.mode
        if is_one_op and (
            kwargs == {"_zeroes_padding": True} or (not kwargs and sequence_length is None)
        ):
            x = inputs if self.time_major else _swapped(inputs)
            joined, last = forward.unroll_both_ways(backward, x, starts, sequence_length)
            return joined if self.time_major else _swapped(joined), last
        cells = zip((forward, backward), (False, True), starts)
        outputs, states = zip(
            *(
                run_cell(cell, inputs, start, sequence_length, reverse, self.time_major, kwargs)
                for cell, reverse, start in cells
            )
        )
        return map_together(lambda *pair: concat(pair, -1), *outputs), states


def _by_layer(states: Any, count: int, bidirectional: bool) -> list[Any]:
    cells = [map_leaves(itemgetter(cell), states) for cell in range(count)]
    return list(zip(cells[::2], cells[1::2])) if bidirectional else cells


def split_states(states: Any, bidirectional: bool = False, state_components: int = 1) -> list[Any]:
    """The states of a stack, as a list with those of each layer.

    Args:
        states: `[layers * directions, batch, features]`, or a tuple of such.
        bidirectional: Whether each layer has a pair, one for each direction.
        state_components: How many tensors a cell's state has: 2 for an LSTM, else 1.
    """
    states = states if state_components == 1 else tuple(states)
    return _by_layer(states, leaves(states)[0].dims[0], bidirectional)


@arguments_of(split_states)
def concat_states(states: Any, bidirectional: bool = False, state_components: int = 1) -> Any:
    """The inverse of `split_states`, from a list with the `states` of each layer."""
    parts = [stack(leaves(states)[n::state_components]) for n in range(state_components)]
    return parts[0] if state_components == 1 else tuple(parts)


@arguments_of(RNN)
class RNNBase(LayerList):
    """A stack of recurrent layers.

    Args:
        num_layers: How many are stacked, each on the outputs of the last.
        direction: "forward", or "bidirect" or "bidirectional" to run both ways and join the
            features.
        dropout: The probability of dropping each element between two layers, in training.
    """

    could_use_cudnn = False

    def __init__(
        self,
        cell: Callable[[int], BuiltInCell],
        input_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: tuple,
    ) -> None:
        super().__init__()
        if direction not in ("forward", "bidirect", "bidirectional") or num_layers < 1:
            raise ValueError(
                f"{type(self).__name__}: expected direction 'forward' or 'bidirect' and one or "
                f"more layers, got {direction!r} and {num_layers}"
            )
        self.input_size, self.num_layers, self.time_major = input_size, num_layers, time_major
        self.dropout, self.num_directions = dropout, 1 if direction == "forward" else 2
        for _ in range(num_layers):
            first = cell(input_size)
            if self.num_directions == 1:
                self.append(RNN(first, False, time_major))
            else:
                self.append(BiRNN(first, cell(input_size), time_major))
            input_size = self.num_directions * (first.proj_size or first.hidden_size)
        self.mode, self.hidden_size, self.proj_size = first.mode, first.hidden_size, first.proj_size
        self.state_components = 2 if self.mode == "LSTM" else 1
        self._add_flat_names(attrs)

    def _add_flat_names(self, attrs: tuple) -> None:
        """Checkpoints hold each parameter under a second name, which Paddle deals out in order.

        A projection has none, nor has a frozen bias, so those shift the names that follow them.
        """
        kinds = ["weight_ih", "weight_hh"]
        kinds += [
            kind for kind, attr in zip(("bias_ih", "bias_hh"), attrs[2:]) if attr is not False
        ]
        names = [
            f"{kind}_l{layer}{suffix}"
            for layer in range(self.num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for kind in kinds
        ]
        for name, parameter in zip(names, self.parameters()):
            self.add_parameter(name, parameter)

    def flatten_parameters(self) -> None:
        """Paddle packs the weights for cuDNN here. oars reads them where they are."""

    def _starts(self, initial_states: Any) -> list[Any]:
        """The states for each layer."""
        if initial_states is None:
            return [None] * self.num_layers
        count = self.num_layers * self.num_directions
        found = [each.dims[0] for each in leaves(initial_states)]
        if any(is_known(size) and size != count for size in found):
            raise ValueError(
                f"{type(self).__name__}: expected states of {count} cells, got {found}"
            )
        return _by_layer(initial_states, count, self.num_directions == 2)

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        if inputs.ndim != 3:
            raise ValueError(f"{type(self).__name__}: expected 3 dimensions, got {inputs.shape}")
        if sequence_length is not None and sequence_length.ndim > 1:
            sequence_length = sequence_length.flatten()
        x, ends = inputs, list[Any]()
        for layer, start in zip(self, self._starts(initial_states)):
            if ends and self.dropout:
                x = F.dropout(x, self.dropout, training=self.training)
            x, end = layer(x, start, sequence_length, _zeroes_padding=True)
            ends += [end] if self.num_directions == 1 else end
        return x, stacked(ends)

    def extra_repr(self) -> str:
        usual = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = listed(usual, **{key: getattr(self, key) for key in usual})
        return f"{self.input_size}, {self.hidden_size}" + (changed and f", {changed}")


@arguments_of(SimpleRNNCell, BuiltInCell)
class SimpleRNN(RNNBase):
    """Stacked layers of `SimpleRNNCell`s.

    It is called as `LSTM` is, but has the one state h.

    >>> oars.nn.SimpleRNN(2, 3, num_layers=4)(oars.ones([5, 7, 2]))[1].shape
    paddle.Size([4, 5, 3])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            lambda size: SimpleRNNCell(size, hidden_size, activation, *attrs),
            input_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
        )
        self.activation = activation


@arguments_of(LSTMCell, BuiltInCell)
class LSTM(RNNBase):
    """Stacked layers of `LSTMCell`s.

    A call takes `[batch, time, input_size]`, and perhaps `initial_states` and each row's
    `sequence_length`. It gives outputs of `[batch, time, directions * hidden_size]`, which are 0
    past a row's length, and the last states (h, c). Each state is
    `[num_layers * directions, batch, hidden_size]`.

    >>> outputs, (h, c) = oars.nn.LSTM(2, 3, direction="bidirect")(oars.ones([5, 7, 2]))
    >>> outputs.shape, c.shape
    (paddle.Size([5, 7, 6]), paddle.Size([2, 5, 3]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            lambda size: LSTMCell(size, hidden_size, *attrs, proj_size),
            input_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
        )


@arguments_of(BuiltInCell)
class GRU(RNNBase):
    """Stacked layers of `GRUCell`s.

    It is called as `LSTM` is, but has the one state h.

    >>> oars.nn.GRU(2, 3, time_major=True)(oars.ones([7, 5, 2]))[1].shape
    paddle.Size([1, 5, 3])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            lambda size: GRUCell(size, hidden_size, *attrs),
            input_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
        )
