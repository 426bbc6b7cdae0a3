"""The losses and metrics that an exported model may hold."""

from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F

row("log_loss", F.log_loss, "input=Predicted label=Labels ; epsilon > Loss")
row("kldiv_loss", F.kl_div, "input=X label=Target ; reduction log_target > Loss")
row("nll_loss", F.nll_loss, "input=X label weight ; ignore_index reduction")
ignore("cross_entropy_with_softmax/softmax_with_cross_entropy", "numeric_stable_mode")


@operator("label_smooth", "label=X prior_dist=PriorDist ; epsilon")
def label_smooth(label: Tensor, prior_dist: Any = None, epsilon: float = 0) -> Tensor:
    return F.label_smooth(label, prior_dist, epsilon)


@operator(
    "cross_entropy_with_softmax/softmax_with_cross_entropy",
    "input=Logits label ; soft_label use_softmax ignore_index axis > Softmax Loss",
)
def cross_entropy_with_softmax(
    input: Tensor,
    label: Tensor,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Tensor, Tensor]:
    loss = F.cross_entropy(input, label, None, ignore_index, "none", soft_label, axis, use_softmax)
    probabilities = F.softmax(input, axis) if use_softmax else input.clone()
    return probabilities, loss if loss.ndim == input.ndim else loss.unsqueeze(axis)


@operator("/cross_entropy /cross_entropy2", "x label ; soft_label ignore_index > Y")
def cross_entropy(
    x: Tensor, label: Tensor, soft_label: bool = False, ignore_index: int = -100
) -> Tensor:
    """Of probabilities."""
    loss = cross_entropy_with_softmax(x, label, soft_label, False, ignore_index)[1]
    return loss if label.ndim == x.ndim else loss.squeeze(-1)


@operator("bce_loss", "input=X label")
def bce_loss(input: Tensor, label: Tensor) -> Tensor:
    return F.binary_cross_entropy(input, label, reduction="none")


@operator("sigmoid_cross_entropy_with_logits", "x label pos_weight ; normalize ignore_index")
def sigmoid_cross_entropy(
    x: Tensor,
    label: Tensor,
    pos_weight: Tensor | None = None,
    normalize: bool = False,
    ignore_index: int = -100,
) -> Tensor:
    """`pos_weight` has the labels multiplied into it already."""
    counted, miss = label != ignore_index, F.softplus(-x)
    loss = (1 - label) * x + (miss if pos_weight is None else miss * pos_weight)
    loss = ops.where(counted, loss, 0)
    return loss / counted.astype(loss.dtype).sum().clip(min=1e-5) if normalize else loss


@operator("huber_loss", "input=X label=Y ; delta")
def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    return F.smooth_l1_loss(input, label, "none", delta)


@operator("/smooth_l1_loss", "x y inside_weight=InsideWeight outside_weight=OutsideWeight ; sigma")
def smooth_l1_loss(
    x: Tensor, y: Tensor, inside_weight: Any = 1, outside_weight: Any = 1, sigma: float = 1
) -> Tensor:
    error, bend = abs((x - y) * inside_weight), 1 / sigma**2
    loss = ops.where(error < bend, error.square() * (0.5 / bend), error - 0.5 * bend)
    return (loss * outside_weight).flatten(1).sum(1, keepdim=True)


@operator("hinge_loss", "logits labels > Loss")
def hinge_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return F.relu(1 - logits * (2 * labels - 1))


@operator("/rank_loss", "label left right")
def rank_loss(label: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return F.softplus(left - right) - label * (left - right)


@operator("/margin_rank_loss", "x1 x2 label ; margin")
def margin_rank_loss(x1: Tensor, x2: Tensor, label: Tensor, margin: float = 0) -> Tensor:
    return F.margin_ranking_loss(x1, x2, label, margin, "none")


@operator(
    "warpctc",
    "logits label frames=LogitsLength lengths=LabelLength ; blank norm_by_times > Loss",
)
def warpctc(
    logits: Tensor, label: Tensor, frames: Tensor, lengths: Tensor, **options: Any
) -> Tensor:
    return F.ctc_loss(logits, label, frames, lengths, reduction="none", **options).unsqueeze(1)


@operator("/cos_sim", "x y")
def cos_sim(x: Tensor, y: Tensor) -> Tensor:
    x, y = x.flatten(1), y.flatten(1)
    products, x_squares, y_squares = (v.sum(1, keepdim=True) for v in (x * y, x * x, y * y))
    return products / (x_squares.sqrt() * y_squares.sqrt())


@operator("accuracy", "scores=Out indices label > Accuracy Correct Total")
def accuracy(scores: Tensor, indices: Tensor, label: Tensor) -> tuple[Tensor, ...]:
    correct = (indices == label.reshape([-1, 1])).any(1).sum().astype("int32")
    total = ops.full([], indices.dims[0], "int32")
    return correct.astype("float32") / total.clip(min=1).astype("float32"), correct, total
