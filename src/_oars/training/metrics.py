"""Measures that accumulate over batches."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.ops.linalg.arguments import check_choice


def as_array(values: Any) -> np.ndarray:
    """Numbers, even for bfloat16, which NumPy would be given as bits."""
    if isinstance(values, Tensor):
        return (values.astype("float32") if values.dtype is dtypes.bfloat16 else values).numpy()
    return np.asarray(values)


def _paired(preds: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    preds, labels = as_array(preds).ravel(), as_array(labels).ravel()
    if preds.size != labels.size:
        raise ValueError(f"update: got {preds.size} predictions for {labels.size} labels")
    return preds, labels


def _share(part: float, whole: float) -> float:
    """A NumPy float, since programs call `item` on what Paddle gives."""
    return np.float64(part / whole if whole else 0)


class Metric(abc.ABC):
    """For each batch `Model` calls `compute` on tensors, and `update` on its results as arrays."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> Any:
        """Take in one batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The value over the batches so far, or a list with one for each name."""

    @abc.abstractmethod
    def name(self) -> Any:
        """A name, or a list of them."""

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        return args


class Accuracy(Metric):
    """How often the label is among the highest scores, for each count in `topk`.

    >>> accuracy = oars.metric.Accuracy(topk=(1, 2))
    >>> list(map(float, accuracy.update(accuracy.compute(oars.eye(2), oars.to_tensor([0, 0])))))
    [0.5, 1.0]
    """

    def __init__(
        self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.topk, self.maxk = topk, max(topk)
        name = name or "acc"
        self._name = [name] if self.maxk == 1 else [f"{name}_top{k}" for k in topk]
        self.reset()

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """1 where a ranked class is the label, which is an index or a one-hot row."""
        if label.ndim < pred.ndim:
            label = label.unsqueeze(-1)
        elif label.shape[-1] != 1:
            label = label.argmax(-1, keepdim=True)
        ranked = pred.argsort(descending=True, stable=True)[..., : self.maxk]
        return (ranked == label.astype(ranked.dtype)).astype("float32")

    def update(self, correct: Any, *args: Any) -> Any:
        """Returns this batch's own accuracy."""
        correct = as_array(correct)
        samples, shares = int(np.prod(correct.shape[:-1])), []
        for position, k in enumerate(self.topk):
            hits = float(correct[..., :k].sum(dtype=np.float64))
            self.total[position] += hits
            self.count[position] += samples
            shares.append(_share(hits, samples))
        return shares if len(shares) > 1 else shares[0]

    def accumulate(self) -> Any:
        shares = list(map(_share, self.total, self.count))
        return shares if len(shares) > 1 else shares[0]

    def name(self) -> list[str]:
        return self._name


class _Named(Metric):
    def __init__(self, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        self.reset()

    def name(self) -> str:
        return self._name


class Precision(_Named):
    """Of the samples with a probability of at least 0.5, the share that are labelled 1.

    >>> precision = oars.metric.Precision()
    >>> precision.update(np.array([0.9, 0.8, 0.1]), np.array([1, 0, 1]))
    >>> print(precision.accumulate())
    0.5
    """

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        super().__init__(name, *args, **kwargs)

    def reset(self) -> None:
        self.tp = self.fp = 0

    def update(self, preds: Any, labels: Any) -> None:
        preds, labels = _paired(preds, labels)
        right = labels[preds >= 0.5] == 1
        self.tp += int(right.sum())
        self.fp += int((~right).sum())

    def accumulate(self) -> float:
        return _share(self.tp, self.tp + self.fp)


class Recall(_Named):
    """Of the samples labelled 1, the share with a probability above 0.5.

    >>> recall = oars.metric.Recall()
    >>> recall.update(np.array([0.9, 0.8, 0.1]), np.array([1, 0, 1]))
    >>> print(recall.accumulate())
    0.5
    """

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        super().__init__(name, *args, **kwargs)

    def reset(self) -> None:
        self.tp = self.fn = 0

    def update(self, preds: Any, labels: Any) -> None:
        preds, labels = _paired(preds, labels)
        found = preds[labels == 1] > 0.5
        self.tp += int(found.sum())
        self.fn += int((~found).sum())

    def accumulate(self) -> float:
        return _share(self.tp, self.tp + self.fn)


class Auc(_Named):
    """The area under a binary classifier's curve. `update` takes probabilities `[N, 2]` and labels.

    Args:
        curve: "ROC", or "PR" for precision against recall.
        num_thresholds: Into how many steps the probabilities of class 1 are cut.
        name: Its key in a Model's logs.

    >>> auc = oars.metric.Auc()
    >>> auc.update(np.array([[0.8, 0.2], [0.4, 0.6], [0.6, 0.4]]), np.array([0, 0, 1]))
    >>> print(auc.accumulate())
    0.5
    """

    def __init__(
        self,
        curve: str = "ROC",
        num_thresholds: int = 4095,
        name: str = "auc",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        check_choice(curve, ("ROC", "PR"), "Auc: curve")
        self._curve, self._num_thresholds = curve, num_thresholds
        super().__init__(name, *args, **kwargs)

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))

    def update(self, preds: Any, labels: Any) -> None:
        preds = as_array(preds)
        if preds.ndim != 2 or preds.shape[1] < 2:
            raise ValueError(f"update: preds must be [batch, 2], got shape {list(preds.shape)}")
        scores, labels = _paired(preds[:, 1], labels)
        if (outside := scores[~((scores >= 0) & (scores <= 1))]).size:
            raise ValueError(f"update: probabilities must be from 0 to 1, got {outside[0]}")
        bins = (scores.astype(np.float64) * self._num_thresholds).astype(np.int64)
        np.add.at(self._stat_pos, bins[labels != 0], 1)
        np.add.at(self._stat_neg, bins[labels == 0], 1)

    def accumulate(self) -> float:
        positives, negatives = self._stat_pos[::-1], self._stat_neg[::-1]
        found, false = positives.cumsum(), negatives.cumsum()
        if self._curve == "PR":  # by steps, since a straight line between points flatters
            return _share(positives @ (found / np.maximum(found + false, 1)), found[-1])
        return _share(negatives @ (found - positives / 2), found[-1] * false[-1])
