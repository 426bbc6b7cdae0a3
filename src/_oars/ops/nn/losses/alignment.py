"""Losses that sum over every alignment of labels with frames: CTC and the transducer's."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.composites import Composite, pulled_back
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import drop_axes
from _oars.ops.nn.losses.terms import (
    as_indices,
    reduced,
    result_dtype,
    with_gradient_scaled,
    working,
)
from _oars.ops.reductions.softmax import log_softmax
from _oars.utils.docstrings import arguments_of

__all__ = ["ctc_loss", "rnnt_loss"]


def _checked(
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    batch: int,
    frames: int,
    classes: int,
    blank: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The labels, with 0 for padding, and both lengths as columns."""
    counts = (math.prod(input_lengths.dims), math.prod(label_lengths.dims))
    if differ((*labels.dims[:-1], *counts), (batch,) * 3):
        raise ValueError(
            f"for {batch} samples the labels need as many rows and the lengths as many entries, "
            f"got {list(labels.dims)}, {list(input_lengths.dims)} and {list(label_lengths.dims)}"
        )
    if blank < 0 or blank >= classes:
        raise ValueError(f"blank must be from 0 to {classes - 1}, got {blank}")
    durations = as_indices(
        prims.reshape(input_lengths, dims=(batch, 1)), frames + 1, "input lengths"
    )
    sizes = as_indices(
        prims.reshape(label_lengths, dims=(batch, 1)), labels.dims[1] + 1, "label lengths"
    )
    padding = prims.positions(labels.dims, 1) >= sizes
    return as_indices(labels, classes, "labels", padding), durations, sizes


def _path_totals(moves: Sequence[Tensor]) -> Tensor:
    """`moves[k]` is [steps, batch, states]: the log-weight of reaching a state from k before it."""
    weights = [prims.cast(each, dtypes.float64).unsqueeze(0) for each in moves]
    return prims.lattice_totals(prims.concatenate(*weights, axis=0))


def _ctc_losses(
    x: Tensor, spelling: Tensor, may_skip: Tensor, durations: Tensor, sizes: Tensor, options: None
) -> Tensor:
    frame, sample = prims.positions(x.dims, 0), prims.positions(spelling.dims, 0)
    emitted = prims.gather(x, frame, sample, spelling)
    totals = _path_totals([emitted, emitted, prims.select(may_skip, emitted, -math.inf)])
    on_blank, on_label = (prims.gather(totals, durations, sample, 2 * sizes - n) for n in (0, 1))
    return -prims.logaddexp(on_blank, prims.select(sizes > 0, on_label, -math.inf))


def _ctc_slopes(g: Tensor, *operands: Tensor, options: None) -> Tensor:
    losses = functools.partial(_ctc_losses, options=options)
    return pulled_back(losses, operands, g, [1, 0, 0, 0, 0])[0]


_ctc_gradient = Composite(
    "ctc_gradient", _ctc_slopes, lambda g, x, *_, options: Spec(x.dims, x.dtype)
)
_ctc = Composite(
    "ctc",
    _ctc_losses,
    lambda *operands, options: Spec(operands[-1].dims, dtypes.float64),
    lambda g, operands, wanted: [_ctc_gradient(g, *operands), None, None, None, None],
)


@op(public=False)
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification: minus the log-probability of all alignments of labels.

    Labels that cannot fit in their frames cost infinity, and give no gradient.

    Args:
        log_probs: Logits of `[frames, batch, classes]`, to which a softmax is applied.
        labels: Class indices of `[batch, longest]`, padded with anything.
        input_lengths, label_lengths: How many frames and labels each sample has.
        blank: The class that stands for no label.
        reduction: "none" for each sample's loss, "sum", or "mean" for the mean of the losses per
            label.
        norm_by_times: Whether to divide each sample's gradient, but not its loss, by its frames.
        zero_infinity: Whether an infinite loss becomes 0.

    >>> logits, one = oars.to_tensor([[[40.0, 0.0]]]), oars.to_tensor([1])
    >>> oars.nn.functional.ctc_loss(logits, oars.to_tensor([[1]]), one, one).item()
    40.0
    """
    if log_probs.ndim != 3:
        raise ValueError(f"log_probs must be [frames, batch, classes], got {list(log_probs.dims)}")
    dtype, (frames, batch, classes) = result_dtype(log_probs), log_probs.dims
    labels, durations, sizes = _checked(
        labels, input_lengths, label_lengths, batch, frames, classes, blank
    )
    (x,) = working(dtype, log_probs)
    frame, sample = prims.positions(x.dims, 0), prims.positions(labels.dims, 0)
    x = log_softmax(prims.select(frame < durations, x, 0))  # padding may hold anything, even NaN

    # The states are the labels with a blank before, between and after them.
    state = prims.iota(size=2 * labels.dims[1] + 1)
    spelling = prims.select(
        state % 2 == 1, prims.gather(prims.pad(labels, 1, 0, 1), sample, state // 2), blank
    )
    may_skip = (state % 2 == 1) & (spelling != prims.shifted(spelling, 1, 2))
    loss = _ctc(x, spelling, may_skip, durations, sizes)

    if norm_by_times:
        loss = with_gradient_scaled(loss, 1 / prims.cast(durations.clip(min=1), loss.dtype))
    if zero_infinity:
        loss = prims.select(loss == math.inf, 0, loss)
    if reduction == "mean":
        loss = loss / prims.cast(sizes.clip(min=1), loss.dtype)
    return reduced(drop_axes(loss, (1,)), reduction, dtype)


@arguments_of(ctc_loss)
@op(public=False)
def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer's loss: minus the log-probability of all alignments of labels with frames.

    Args:
        input: Log-probabilities of `[batch, frames, longest + 1, classes]`.
        label: Class indices of `[batch, longest]`, padded with anything.
        fastemit_lambda: FastEmit scales the labels' gradient by 1 plus this, and leaves the value
            alone.
        reduction: "mean" or "sum" of the samples' losses, or "none" to keep them apart.

    >>> log_p, one = oars.full([1, 1, 2, 2], -1.0), oars.to_tensor([1])
    >>> oars.nn.functional.rnnt_loss(log_p, oars.to_tensor([[1]]), one, one).item()
    2.0
    """
    if input.ndim != 4 or label.ndim != 2 or input.dims[2] != label.dims[1] + 1:
        raise ValueError(
            f"the input must be [batch, frames, labels + 1, classes] and the label "
            f"[batch, labels], got {list(input.dims)} and {list(label.dims)}"
        )
    dtype, (batch, frames, states, classes) = result_dtype(input), input.dims
    label, durations, sizes = _checked(
        label, input_lengths, label_lengths, batch, frames, classes, blank
    )

    # Each step uses up a frame or a label, so the step and the labels so far tell the frame.
    dims = (frames + states - 1, batch, states)
    step, sample, state = (prims.positions(dims, axis) for axis in range(3))
    inside = (step >= state) & (step - state < durations) & (state <= sizes)
    frame = prims.select(inside, step - state, 0)
    waits, emits = (
        prims.select(
            inside,
            prims.cast(prims.gather(input, sample, frame, state, symbol), dtypes.float64),
            -math.inf,
        )
        for symbol in (prims.constant(blank, dtypes.int64), prims.pad(label, 1, 0, 1))
    )
    emits = prims.select(state < sizes, with_gradient_scaled(emits, 1 + fastemit_lambda), -math.inf)
    totals = _path_totals([waits, prims.shifted(emits, 2, 1, -math.inf)])
    loss = -prims.gather(totals, durations + sizes, prims.positions(sizes.dims, 0), sizes)
    return reduced(drop_axes(loss, (1,)), reduction, dtype)
