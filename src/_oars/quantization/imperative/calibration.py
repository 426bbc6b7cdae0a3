"""Quantizers: they sample tensors, and choose for each a *threshold*, which becomes its scale."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.conv import Conv2DTranspose
from _oars.layers.linear import Linear
from _oars.ops.nn.fake_quantization import highest_level, peaks


class BaseQuantizer(ABC):
    """Samples some tensors of a layer. `thresholds` then has an entry for each.

    Args:
        quant_bits: The bits of a level, with its sign: from 1 to 16.
    """

    def __init__(self, quant_bits: int = 8) -> None:
        if quant_bits not in range(1, 17):
            kind = type(self).__name__
            raise AssertionError(f"{kind}: quant_bits must be from 1 to 16, got {quant_bits!r}")
        self.quant_bits = quant_bits
        self.abs_max_vals: list[Any] = []
        self.thresholds: list[Any] = []

    @abstractmethod
    def sample_data(self, layer: Layer, tensors: Sequence[Tensor]) -> None:
        """Take in one batch of each of the `tensors` of `layer`."""

    @abstractmethod
    def cal_thresholds(self) -> None:
        """Fill `thresholds`."""


class _PeakQuantizer(BaseQuantizer):
    def _sample(self, found: list[Any]) -> None:
        pairs = zip(found, self.abs_max_vals or found, strict=True)
        self.abs_max_vals = [np.maximum(new, old).tolist() for new, old in pairs]

    def cal_thresholds(self) -> None:
        self.thresholds = self.abs_max_vals


class AbsmaxQuantizer(_PeakQuantizer):
    """The threshold is the largest magnitude."""

    def sample_data(self, layer: Layer, tensors: Sequence[Tensor]) -> None:
        self._sample([peaks(x).item() for x in tensors])


class PerChannelAbsmaxQuantizer(_PeakQuantizer):
    """For weights: a list with the largest magnitude of each output channel."""

    def sample_data(self, layer: Layer, tensors: Sequence[Tensor]) -> None:
        axis = int(isinstance(layer, Linear | Conv2DTranspose))
        self._sample([peaks(x, axis).tolist() for x in tensors])


class BaseHistQuantizer(BaseQuantizer):
    """Keeps a histogram of the magnitudes, whose range grows to hold them.

    Args:
        bins: How many the histogram has.
        upsample_bins: The range grows by whole parts of itself, of which there are this many.
    """

    def __init__(self, quant_bits: int = 8, bins: int = 1024, upsample_bins: int = 64) -> None:
        super().__init__(quant_bits)
        self.bins, self.upsample_bins = bins, upsample_bins
        self.hists: list[Any] = []

    def sample_data(self, layer: Layer, tensors: Sequence[Tensor]) -> None:
        if not self.hists:
            self.abs_max_vals, self.hists = [0.0] * len(tensors), [None] * len(tensors)
        for n, x in enumerate(tensors):
            sizes = abs(x.detach()).astype("float32").numpy()
            if peak := float(sizes.max(initial=0)):
                top, counts = self._widened(self.abs_max_vals[n], self.hists[n], peak)
                self.abs_max_vals[n] = top
                self.hists[n] = counts + np.histogram(sizes, self.bins, (0, top))[0]

    def _widened(self, top: float, counts: Any, peak: float) -> tuple[float, np.ndarray]:
        """The top of a range that holds `peak`, and the counts spread over its bins."""
        if counts is None:
            return peak, np.zeros(self.bins)
        if peak <= top:
            return top, counts
        growth = math.ceil(peak / top * self.upsample_bins) / self.upsample_bins
        edges = np.arange(self.bins + 1)
        return top * growth, np.diff(np.interp(edges * growth, edges, np.r_[0, counts.cumsum()]))

    @abstractmethod
    def _cut(self, counts: np.ndarray) -> float:
        """The threshold, in bins."""

    def cal_thresholds(self) -> None:
        self.thresholds = [
            top if counts is None else self._cut(counts) * top / self.bins
            for top, counts in zip(self.abs_max_vals, self.hists)
        ]


class HistQuantizer(BaseHistQuantizer):
    """The threshold is the magnitude below which the share `hist_percent` of them lie."""

    def __init__(
        self,
        quant_bits: int = 8,
        bins: int = 1024,
        upsample_bins: int = 64,
        hist_percent: float = 0.99999,
    ) -> None:
        super().__init__(quant_bits, bins, upsample_bins)
        self.hist_percent = hist_percent

    def _cut(self, counts: np.ndarray) -> float:
        last = int(np.searchsorted(counts.cumsum() / counts.sum(), self.hist_percent))
        return max(last - 0.5, 0.5)


class KLQuantizer(BaseHistQuantizer):
    """The threshold, in the upper half of the range, at which quantizing changes the histogram
    least, by the Kullback-Leibler divergence."""

    def _cut(self, counts: np.ndarray) -> float:
        middle = (self.bins - 1) // 2
        if ends := [end for end in range(middle, self.bins) if counts[end - 1]]:
            return min(ends, key=lambda end: self._divergence(counts, end)) + 0.5
        return int(np.flatnonzero(counts[: middle + 1]).max(initial=0)) + 0.5

    def _divergence(self, counts: np.ndarray, end: int) -> float:
        """Of the first `end` bins, merged into levels, from the histogram clipped to them."""
        clipped, highest = counts[:end].copy(), max(highest_level(self.quant_bits), 1)
        clipped[-1] += counts[end:].sum()
        used = np.flatnonzero(clipped)
        levels = np.minimum(used // (end // highest or end), highest - 1)
        merged = np.bincount(levels, counts[used])[levels] / np.bincount(levels)[levels]
        p, q = clipped[used] / clipped.sum(), merged / merged.sum()
        return float(p @ np.log(p / q))


SUPPORT_ACT_QUANTIZERS = [AbsmaxQuantizer, HistQuantizer, KLQuantizer]
SUPPORT_WT_QUANTIZERS = [AbsmaxQuantizer, PerChannelAbsmaxQuantizer]
