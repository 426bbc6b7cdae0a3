"""Measures of a binary classifier, within a Program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.ops.linalg.arguments import check_choice
from _oars.programs.variables import create_global_var
from _oars.utils import unique_name
from _oars.utils.flags import get_flags


def _is_real(ins_tag_weight: Tensor | None) -> Tensor | int:
    return 1 if ins_tag_weight is None else (ins_tag_weight.flatten()[0] != 0).astype("int64")


def _area(histograms: Sequence[Tensor], curve: str) -> Tensor:
    positives, negatives = (each.flip(0).astype("float64") for each in histograms)
    found, false = positives.cumsum(), negatives.cumsum()
    if curve == "PR":
        area, whole = positives * found / (found + false).clip(min=1), found[-1]
    else:
        area, whole = negatives * (found - positives / 2), found[-1] * false[-1]
    return area.sum() / whole.clip(min=1)


def _running(histogram: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The sum of the histograms of the latest `steps` runs, or of all for 0, and what keeps them.

    Programs reset that variable by name, and checkpoints hold it, so it is as in Paddle: a ring of
    histograms, then their sum, then a count of the runs.
    """
    (size,), name = histogram.dims, unique_name.generate("_generated_var")
    shape = [(steps + 1) * size + 1] if steps else [1, size]
    kept = create_global_var(shape, 0, "int64", True, name=name)
    if steps:
        ring, count = kept[: steps * size].reshape([steps, size]), kept[-1:]
        ring = ops.where((ops.arange(steps) == count % steps).unsqueeze(1), histogram, ring)
        total = ring.sum(0)
        ops.assign(ops.concat([ring.flatten(), total, count + 1]), kept)
    else:
        total = kept[0] + histogram
        ops.assign(total.unsqueeze(0), kept)
    return total, kept


def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, Any]:
    """The area under a curve for one batch, and the histograms of its positives and negatives.

    The histograms have shape `[1, num_thresholds + 1]`. For many batches, use `metric.Auc`.

    Under `FLAGS_enable_pir_api=0`, a Program gets what Paddle 2 gave: the area over all runs, that
    over the latest ones, and the four global variables that hold their histograms, the totals last.

    Args:
        input: Probabilities of shape `[N, 1]` or `[N, 2]`. The last column is for class 1.
        label: 0 or 1 for each row.
        curve: "ROC", or "PR" for precision against recall.
        num_thresholds: Into how many steps the probabilities are cut.
        topk: As in Paddle, it changes nothing.
        slide_steps: How many runs count as the latest; 0 for all.
        ins_tag_weight: If its first element is 0, the batch is padding and no row counts.

    >>> scores, labels = oars.to_tensor([[0.2], [0.6], [0.4]]), oars.to_tensor([0, 0, 1])
    >>> oars.static.auc(scores, labels)[0].item()
    0.5
    """
    check_choice(curve, ("ROC", "PR"), "auc: curve")
    bins = (input[:, -1] * num_thresholds).astype("int64").unsqueeze(1)
    empty, is_positive = ops.zeros([num_thresholds + 1], "int64"), label.flatten() != 0
    histograms = [
        ops.scatter_nd_add(empty, bins, rows.astype("int64") * _is_real(ins_tag_weight))
        for rows in (is_positive, ~is_positive)
    ]
    if not is_recording() or get_flags("FLAGS_enable_pir_api")["FLAGS_enable_pir_api"]:
        return _area(histograms, curve), histograms[0].unsqueeze(0), histograms[1].unsqueeze(0)
    sums, state = zip(*[_running(x, steps) for steps in (slide_steps, 0) for x in histograms])
    return _area(sums[2:], curve), _area(sums[:2], curve), list(state)


def ctr_metric_bundle(
    input: Tensor, label: Tensor, ins_tag_weight: Tensor | None = None
) -> tuple[Tensor, ...]:
    """Six totals over all runs, for measuring a prediction of click rates.

    They are of squared errors, absolute errors, predictions, their sigmoids, labels and rows.

    Args:
        input, label: Predictions, and 0 or 1, both of shape `[N, 1]`.
        ins_tag_weight: If its first element is 0, the batch adds no sigmoids and no rows.
    """
    x, y = input.detach().astype("float32"), label.astype("float32")
    is_real = ops.as_tensor(_is_real(ins_tag_weight)).astype("float32")
    terms = (x - y).square(), (x - y).abs(), x, x.sigmoid() * is_real, y, ops.ones_like(y) * is_real
    totals = tuple(create_global_var([1], 0, "float32", True) for _ in terms)
    for total, term in zip(totals, terms):
        ops.assign(total + term.sum(), total)
    return totals
