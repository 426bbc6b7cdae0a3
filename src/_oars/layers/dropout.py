"""Dropout, as layers. They pass their input on once `eval` has been called."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.layers.applying import ApplyingInTraining
from _oars.ops import nn as F

__all__ = ["AlphaDropout", "Dropout", "Dropout2D", "Dropout3D", "FeatureAlphaDropout"]


class Dropout(ApplyingInTraining):
    """`dropout` as a layer."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__(F.dropout, p=p, axis=axis, mode=mode, inplace=inplace, name=name)


class Dropout2D(ApplyingInTraining):
    """`dropout2d` as a layer."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(F.dropout2d, p=p, data_format=data_format, name=name)


class Dropout3D(ApplyingInTraining):
    """`dropout3d` as a layer."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(F.dropout3d, p=p, data_format=data_format, name=name)


class AlphaDropout(ApplyingInTraining):
    """`alpha_dropout` as a layer."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.alpha_dropout, p=p, name=name)


class FeatureAlphaDropout(ApplyingInTraining):
    """`feature_alpha_dropout` as a layer."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.feature_alpha_dropout, p=p, name=name)
