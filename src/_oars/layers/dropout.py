"""Dropout, as layers. They pass their input on once `eval` has been called."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.layers.applying import ApplyingInTraining
from _oars.ops import nn as F
from _oars.utils.docstrings import arguments_of

__all__ = ["AlphaDropout", "Dropout", "Dropout2D", "Dropout3D", "FeatureAlphaDropout"]


@arguments_of(F.dropout)
class Dropout(ApplyingInTraining):
    """Sets random elements of its input to 0 in training. After `eval` it drops none."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__(F.dropout, p=p, axis=axis, mode=mode, name=name, inplace=inplace)


@arguments_of(F.dropout2d)
class Dropout2D(ApplyingInTraining):
    """In training, sets random channels of `[N, C, H, W]` to 0 and divides the rest by `1 - p`."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(F.dropout2d, p=p, data_format=data_format, name=name)


@arguments_of(F.dropout3d)
class Dropout3D(ApplyingInTraining):
    """In training, zeroes random channels of `[N, C, D, H, W]` and divides the rest by `1 - p`."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(F.dropout3d, p=p, data_format=data_format, name=name)


@arguments_of(F.alpha_dropout)
class AlphaDropout(ApplyingInTraining):
    """Dropout to follow `SELU`, which keeps its input's mean of 0 and variance of 1."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.alpha_dropout, p=p, name=name)


@arguments_of(F.feature_alpha_dropout)
class FeatureAlphaDropout(ApplyingInTraining):
    """Drops whole channels of `[N, C, ...]` in training, and keeps mean 0 and variance 1."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.feature_alpha_dropout, p=p, name=name)
