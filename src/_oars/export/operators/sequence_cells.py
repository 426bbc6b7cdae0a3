"""Paddle 1's recurrent cells and its CRF, which step through a batch of sequences."""

from collections.abc import Callable, Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.sequences import Batch, batch_of_lengths
from _oars.export.operators.table import operator, row
from _oars.ops import nn as F
from _oars.ops.nn.viterbi import viterbi_decode

# Some operators give an activation by its place here.
_ACTIVATIONS = {"identity": ops.clone, "sigmoid": ops.sigmoid, "tanh": ops.tanh, "relu": F.relu}


def _activation(name: str | int) -> Callable[[Tensor], Tensor]:
    if name not in (*_ACTIVATIONS, *range(len(_ACTIVATIONS))):
        raise ValueError(f"oars lacks the activation {name!r} in a recurrent cell")
    return _ACTIVATIONS[name] if isinstance(name, str) else [*_ACTIVATIONS.values()][name]


def _stepped(
    step: Callable[..., Sequence[Tensor]],
    x: Tensor,
    states: Sequence[Tensor],
    batch: Batch,
    reverse: bool = False,
) -> list[Tensor]:
    """The states after each row."""
    if not batch.longest:
        return [each[:0] for each in states]
    states, history = [each[ops.to_tensor(batch.longest_first)] for each in states], []
    for rows in batch.steps(batch.reversed(x) if reverse else x):
        states = step(rows, *(each[: rows.dims[0]] for each in states))
        history.append(states)
    results = [batch.from_steps(each) for each in zip(*history)]
    return [batch.reversed(each) if reverse else each for each in results]


_GRU = "activation gate_activation origin_mode"


@operator("gru_unit", f"x=Input h=HiddenPrev weight bias ; {_GRU} > _ _ Hidden")
def gru_unit(
    x: Tensor,
    h: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | int = "tanh",
    gate_activation: str | int = "sigmoid",
    origin_mode: bool = False,
) -> Tensor:
    """In memory, the weight is the gates' matrix and then the candidate's."""
    width, flat, x = weight.dims[0], weight.flatten(), x if bias is None else x + bias
    to_gates, to_new = (each.reshape([width, -1]) for each in flat.split([2 * width**2, -1]))
    update, reset = _activation(gate_activation)(x[:, : 2 * width] + h @ to_gates).split(2, 1)
    new = _activation(activation)(x[:, 2 * width :] + (reset * h) @ to_new)
    return new + update * (h - new) if origin_mode else h + update * (new - h)


@operator("/gru", f"x=Input h=H0 weight bias ; @offsets=Input is_reverse {_GRU} > Hidden")
def gru(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    h: Tensor | None = None,
    is_reverse: bool = False,
    **options: Any,
) -> Tensor:
    batch = Batch.of(offsets, x)
    h = ops.zeros([batch.count, weight.dims[0]], x.dtype) if h is None else h
    return _stepped(lambda x, h: [gru_unit(x, h, weight, **options)], x, [h], batch, is_reverse)[0]


@operator("/lstm_unit", "x c=C_prev ; forget_bias > C H")
def lstm_unit(x: Tensor, c: Tensor, forget_bias: float = 0) -> tuple[Tensor, Tensor]:
    admit, keep, emit, new = x.split(4, 1)
    c = ops.sigmoid(keep + forget_bias) * c + ops.sigmoid(admit) * ops.tanh(new)
    return c, ops.sigmoid(emit) * ops.tanh(c)


@operator(
    "/lstm",
    """x=Input h=H0 c=C0 weight bias ; @offsets=Input use_peepholes is_reverse gate_activation
    cell_activation candidate_activation > Hidden Cell""",
)
def lstm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    offsets: Tensor,
    h: Tensor | None = None,
    c: Tensor | None = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> list[Tensor]:
    """After the gates' biases come the peepholes: the weights by which they see the cell."""
    batch, width, gate = Batch.of(offsets, x), weight.dims[0], _activation(gate_activation)
    peepholes = bias[:, 4 * width :].split(3, 1) if use_peepholes else None

    def opened(given: Tensor, c: Tensor, number: int) -> Tensor:
        return gate(given + c * peepholes[number] if peepholes else given)

    def step(x: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        new, admit, keep, emit = (x + h @ weight).split(4, 1)
        c = opened(admit, c, 0) * _activation(candidate_activation)(new) + opened(keep, c, 1) * c
        return [opened(emit, c, 2) * _activation(cell_activation)(c), c]

    states = [ops.zeros([batch.count, width], x.dtype) if s is None else s for s in (h, c)]
    return _stepped(step, x + bias[:, : 4 * width], states, batch, is_reverse)


def _best_tags(emission: Tensor, transition: Tensor, batch: Batch) -> Tensor:
    """`transition` has a row of scores for starting, one for ending, and then one from each tag."""
    first, last, between = transition[0], transition[1], transition[2:]
    is_first = ops.to_tensor(batch.times == 0).unsqueeze(1)

    def forward(row: Tensor, scores: Tensor) -> list[Tensor]:
        reached = (scores.unsqueeze(2) + between).max(1)
        return [row[:, 1:] + ops.where(row[:, :1] > 0, first, reached)]

    def backward(scores: Tensor, onward: Tensor, _: Tensor) -> list[Tensor]:
        tags = (scores + onward).argmax(1)
        return [between.T[tags], tags]

    rows = ops.concat([is_first.astype(emission.dtype), emission], 1)
    ends = last.expand([batch.count, -1])
    (scores,) = _stepped(forward, rows, [ends], batch)
    return _stepped(backward, scores, [ends, ops.zeros([batch.count], "int64")], batch, True)[1]


row(
    "viterbi_decode",
    viterbi_decode,
    """potentials=Input transition_params=Transition lengths=Length ; include_bos_eos_tag
    > Scores Path""",
)


@operator("crf_decoding", "emission transition label length ; @offsets=Emission > ViterbiPath")
def crf_decoding(
    emission: Tensor,
    transition: Tensor,
    label: Tensor | None = None,
    length: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """The likeliest tags or, given a label, 1 wherever they match it."""
    if length is not None:
        rows = (batch := batch_of_lengths(length)).unpadded(emission)
        label = None if label is None else batch.unpadded(label)
    elif offsets is not None:
        rows, batch = emission, Batch.of(offsets, emission)
    else:
        raise ValueError("crf_decoding: the emissions need lengths or a LoD")
    tags = _best_tags(rows, transition, batch)
    tags = tags if label is None else (tags == label.flatten()).astype("int64")
    if length is None:
        return tags.unsqueeze(1)
    return batch.padded(tags, emission.dims[1], ops.to_tensor(0))
