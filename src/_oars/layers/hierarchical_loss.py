"""Losses with weights of their own, for choosing among very many classes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops import nn as F
from _oars.ops.shaping.concat import concat
from _oars.utils.docstrings import arguments_of

__all__ = ["AdaptiveLogSoftmaxWithLoss", "HSigmoidLoss"]


@arguments_of(F.hsigmoid_loss)
class HSigmoidLoss(Layer):
    """Minus the log-probability of each label's path through a tree of trained logistic choices.

    A call takes `[N, feature_size]` and a label for each row, and gives `[N, 1]`.

    Args:
        feature_size: The features of each sample.
        num_classes: The leaves of the default, complete binary tree, or the nodes of a custom one.
        is_custom: Whether each call describes the tree, by `path_table` and `path_code` as
            `functional.hsigmoid_loss` takes them.

    >>> oars.nn.HSigmoidLoss(3, 5)(oars.ones([2, 3]), oars.to_tensor([0, 4])).shape
    paddle.Size([2, 1])
    """

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if num_classes < 2 and not is_custom:
            raise ValueError(f"HSigmoidLoss: num_classes must be at least 2, got {num_classes}")
        self._feature_size, self._num_classes = feature_size, num_classes
        self._is_custom, self._is_sparse, self._name = is_custom, is_sparse, name
        nodes = num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """A cheap softmax over many classes, which must be numbered from the most frequent.

    A call takes `[N, in_features]` and `[N]` labels, and gives each label's log-probability and
    minus their mean.

    Args:
        in_features: The features of each sample.
        n_classes: How many classes there are.
        cutoffs: The class at which each cluster of rarer ones starts, ascending.
        div_value: How many times narrower each cluster's projection is than the one before.
        head_bias: Whether the head, which chooses a frequent class or a cluster, has a bias.

    >>> softmax = oars.nn.AdaptiveLogSoftmaxWithLoss(16, 10, cutoffs=[2, 5])
    >>> round(softmax.log_prob(oars.ones([1, 16])).exp().sum().item(), 4)
    1.0
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: Any = None,
        bias_attr: Any = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        bounds = itertools.pairwise([0, *cutoffs, n_classes])
        if not len(cutoffs) or any(start >= stop or int(stop) != stop for start, stop in bounds):
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs must be rising integers from 1 to "
                f"{n_classes - 1}, got {list(cutoffs)}"
            )
        self.in_features, self.n_classes, self.div_value = in_features, n_classes, div_value
        self.cutoffs = [*map(int, cutoffs), n_classes]
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        self.head_bias = self.create_parameter(
            [self.head_size], head_bias and bias_attr, is_bias=True
        )
        self.tail_weights: list[list[Tensor]] = []
        for number, (start, stop) in enumerate(itertools.pairwise(self.cutoffs)):
            width = int(in_features // div_value ** (number + 1))
            shapes = [in_features, width], [width, stop - start]
            self.tail_weights.append(
                [
                    self.add_parameter(
                        f"tail_{number}_{n}", self.create_parameter(shape, weight_attr)
                    )
                    for n, shape in enumerate(shapes)
                ]
            )

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        head = F.log_softmax(F.linear(input, self.head_weight, self.head_bias))
        frequent, clusters = head.split([self.shortlist_size, self.n_clusters], axis=-1)
        tails = [
            F.log_softmax(input @ narrowing @ widening) + clusters[..., number : number + 1]
            for number, (narrowing, widening) in enumerate(self.tail_weights)
        ]
        return concat([frequent, *tails], axis=-1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class."""
        return self.log_prob(input).argmax(-1)
