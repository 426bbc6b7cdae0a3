"""Finds a step that meets the strong Wolfe conditions (Nocedal and Wright, section 3.5)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from _oars.engine.core.tensor import Tensor

DECREASE, CURVATURE = 1e-4, 0.9  # the conditions' two constants
MAX_TRIALS = 25  # after the first


class Trial(NamedTuple):
    """The objective at some step along the line."""

    step: float
    loss: float
    slope: float
    grad: Tensor


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic through two trials is least within the bounds, or else their middle."""
    try:
        mixed = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
        root = math.copysign(math.sqrt(mixed * mixed - a.slope * b.slope), b.step - a.step)
        least = b.step - (b.step - a.step) * (b.slope + root - mixed) / (
            b.slope - a.slope + 2 * root
        )
    except (ValueError, ZeroDivisionError):
        least = math.nan
    return (low + high) / 2 if math.isnan(least) else min(max(least, low), high)


def strong_wolfe(
    try_step: Callable[[float], Trial],
    start: Trial,
    step: float,
    resolution: float,
    max_trials: int = MAX_TRIALS,
) -> Trial:
    """Lengthen `step` until a minimum is bracketed, and narrow the bracket down to `resolution`."""

    def descends(trial: Trial) -> bool:  # False for NaN, so the search backs away from one
        return trial.loss <= start.loss + DECREASE * trial.step * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -CURVATURE * start.slope

    before, trial, count = start, try_step(step), 0
    while descends(trial) and (count < 2 or trial.loss < before.loss):
        if is_flat(trial) or count == max_trials:
            return trial
        if trial.slope >= 0:
            break
        least = trial.step + 0.01 * (trial.step - before.step)
        before, trial = trial, try_step(_cubic_minimum(before, trial, least, 10 * trial.step))
        count += 1

    best, other = (trial, before) if trial.loss < before.loss else (before, trial)
    stalled = False
    for _ in range(count, max_trials):
        low, high = sorted((best.step, other.step))
        if high - low < resolution:
            break
        step, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        # A trial near an end barely narrows the bracket, so two in a row are not allowed.
        inside = min(max(step, low + margin), high - margin)
        stalled = inside != step and low < step < high and not stalled
        trial = try_step(step if stalled else inside)
        if not descends(trial) or trial.loss >= best.loss:
            best, other = (trial, best) if trial.loss < best.loss else (best, trial)
        elif is_flat(trial):
            return trial
        else:
            best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
    return best
