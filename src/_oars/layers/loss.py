"""Losses as layers. Each holds the settings of the functional that it calls."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops import nn as F
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.losses.margin import Distance
from _oars.ops.nn.losses.terms import REDUCTIONS
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CTCLoss",
    "CosineEmbeddingLoss",
    "CrossEntropyLoss",
    "GaussianNLLLoss",
    "HingeEmbeddingLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "MarginRankingLoss",
    "MultiLabelMarginLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "NLLLoss",
    "PoissonNLLLoss",
    "RNNTLoss",
    "SmoothL1Loss",
    "SoftMarginLoss",
    "TripletMarginLoss",
    "TripletMarginWithDistanceLoss",
]


class _Loss(Layer):
    _reductions: tuple[Any, ...] = REDUCTIONS
    _prefix = ""  # Paddle makes a few layers' settings private

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        check_choice(settings["reduction"], self._reductions, f"{type(self).__name__}: reduction")
        self._setting_names = tuple(settings)
        for name, value in settings.items():
            setattr(self, self._prefix + name, value)

    def _settings(self) -> dict[str, Any]:
        """As they are now, since a program may change one between calls."""
        return {name: getattr(self, self._prefix + name) for name in self._setting_names}


@arguments_of(F.binary_cross_entropy)
class BCELoss(_Loss):
    """Binary cross entropy. A call takes probabilities, and labels from 0 to 1 in their shape."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, label, **self._settings())


@arguments_of(F.binary_cross_entropy_with_logits)
class BCEWithLogitsLoss(_Loss):
    """Binary cross entropy. A call takes logits, and labels from 0 to 1 in their shape."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, pos_weight=pos_weight, name=name)

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logit, label, **self._settings())


@arguments_of(F.ctc_loss)
class CTCLoss(_Loss):
    """Connectionist temporal classification: minus the log-probability of all alignments.

    A call takes logits of `[frames, batch, classes]`, labels of `[batch, longest]`, and how many
    frames and labels each sample has. With `norm_by_times`, a sample's gradient is divided by its
    frames.
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(blank=blank, reduction=reduction, zero_infinity=zero_infinity)

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        return F.ctc_loss(
            log_probs,
            labels,
            input_lengths,
            label_lengths,
            norm_by_times=norm_by_times,
            **self._settings(),
        )


@arguments_of(F.cosine_embedding_loss)
class CosineEmbeddingLoss(_Loss):
    """`1 - cosine` for a pair that is alike, and `max(0, cosine - margin)` for one that is not.

    A call takes two batches of `[N, features]`, and `[N]` labels: 1 for alike, and -1 for not.
    """

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return F.cosine_embedding_loss(input1, input2, label, **self._settings())


@arguments_of(F.cross_entropy)
class CrossEntropyLoss(_Loss):
    """Minus the log-probability of each sample's label.

    A call takes logits, usually `[N, classes]`, and class indices in their shape without the
    classes or with those at size 1. Soft labels have the logits' shape.
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            soft_label=soft_label,
            axis=axis,
            use_softmax=use_softmax,
            label_smoothing=label_smoothing,
            name=name,
        )

    @spelled(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(input, label, **self._settings())


@arguments_of(F.gaussian_nll_loss)
class GaussianNLLLoss(_Loss):
    """Minus the normal log-likelihood: `(log(variance) + (input - label) ** 2 / variance) / 2`.

    A call takes the predicted means, the observed values and the predicted variances.
    """

    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-06,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(full=full, epsilon=epsilon, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return F.gaussian_nll_loss(input, label, variance, **self._settings())


@arguments_of(F.hinge_embedding_loss)
class HingeEmbeddingLoss(_Loss):
    """The distance for a pair that is alike, and `max(0, margin - distance)` for one that is not.

    A call takes the distances, and labels in their shape: 1 for alike, and -1 for not.
    """

    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, label, **self._settings())


@arguments_of(F.kl_div)
class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence, whose terms are `label * (log(label) - input)`.

    A call takes predicted log-probabilities, and the true probabilities in their shape.
    """

    _reductions = (*REDUCTIONS, "batchmean", None)

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction=reduction, log_target=log_target)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.kl_div(input, label, **self._settings())


@arguments_of(F.l1_loss)
class L1Loss(_Loss):
    """The absolute difference. A call takes predictions and targets, which broadcast together."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.l1_loss(input, label, **self._settings())


@arguments_of(F.mse_loss)
class MSELoss(_Loss):
    """The squared difference. A call takes predictions and targets, which broadcast together."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, **self._settings())


@arguments_of(F.margin_ranking_loss)
class MarginRankingLoss(_Loss):
    """`max(0, margin - label * (input - other))` for each pair of scores.

    A call takes two tensors of scores, and labels: 1 where the first should be the higher, or else
    -1.
    """

    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return F.margin_ranking_loss(input, other, label, **self._settings())


@arguments_of(F.multi_label_margin_loss)
class MultiLabelMarginLoss(_Loss):
    """`max(0, 1 - a right class's score + a wrong one's)`, summed and divided by the classes.

    A call takes scores of `[N, classes]`, and in that shape each row's right classes, up to a -1.
    """

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_margin_loss(input, label, **self._settings())


@arguments_of(F.multi_label_soft_margin_loss)
class MultiLabelSoftMarginLoss(_Loss):
    """Binary cross entropy, averaged over each sample's classes.

    A call takes logits of `[N, classes]`, and labels of 0 and 1 in that shape.
    """

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_soft_margin_loss(input, label, **self._settings())


@arguments_of(F.multi_margin_loss)
class MultiMarginLoss(_Loss):
    """`max(0, margin - the label's score + another's) ** p`, summed and divided by the classes.

    A call takes scores of `[N, classes]`, and `[N]` class indices.
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(p=p, margin=margin, weight=weight, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_margin_loss(input, label, **self._settings())


@arguments_of(F.nll_loss)
class NLLLoss(_Loss):
    """Minus each label's log-probability.

    A call takes log-probabilities of `[N, classes, ...]`, and class indices of `[N, ...]`.
    """

    _prefix = "_"

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(weight=weight, ignore_index=ignore_index, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.nll_loss(input, label, **self._settings())


@arguments_of(F.poisson_nll_loss)
class PoissonNLLLoss(_Loss):
    """Minus the log-likelihood of counts under Poisson distributions: `rate - label * log(rate)`.

    A call takes the rates or their logarithms, and the counts in their shape.
    """

    _prefix = "_"

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            log_input=log_input, full=full, epsilon=epsilon, reduction=reduction, name=name
        )

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.poisson_nll_loss(input, label, **self._settings())


@arguments_of(F.rnnt_loss)
class RNNTLoss(_Loss):
    """The transducer's loss: minus the log-probability of all alignments of labels with frames.

    A call takes log-probabilities of `[batch, frames, longest + 1, classes]`, labels of
    `[batch, longest]`, and how many frames and labels each sample has.
    """

    def __init__(
        self,
        blank: int = 0,
        fastemit_lambda: float = 0.001,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            blank=blank, fastemit_lambda=fastemit_lambda, reduction=reduction, name=name
        )

    def forward(
        self, input: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> Tensor:
        return F.rnnt_loss(input, label, input_lengths, label_lengths, **self._settings())


@arguments_of(F.smooth_l1_loss)
class SmoothL1Loss(_Loss):
    """Huber's loss: half the squared difference near 0, and a straight line beyond.

    A call takes predictions and targets of one shape.
    """

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction=reduction, delta=delta, is_huber=is_huber, name=name)

    @spelled(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, label, **self._settings())


@arguments_of(F.soft_margin_loss)
class SoftMarginLoss(_Loss):
    """`log(1 + exp(-label * input))`. A call takes scores, and a label of 1 or -1 for each."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.soft_margin_loss(input, label, **self._settings())


@arguments_of(F.triplet_margin_loss)
class TripletMarginLoss(_Loss):
    """`max(0, distance to the positive - distance to the negative + margin)` for each anchor.

    A call takes the anchors, the positives and the negatives, each as `[N, features]`.
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            margin=margin, p=p, epsilon=epsilon, swap=swap, reduction=reduction, name=name
        )

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(input, positive, negative, **self._settings())


@arguments_of(F.triplet_margin_with_distance_loss)
class TripletMarginWithDistanceLoss(_Loss):
    """`TripletMarginLoss` with a distance of your own.

    A call takes the anchors, the positives and the negatives, all of one shape.
    """

    def __init__(
        self,
        distance_function: Distance | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            distance_function=distance_function,
            margin=margin,
            swap=swap,
            reduction=reduction,
            name=name,
        )

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(input, positive, negative, **self._settings())


HuberLoss = SmoothL1Loss
