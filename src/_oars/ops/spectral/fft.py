"""The transforms of `oars.fft`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import as_dtype
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axis, as_ints, as_working, require
from _oars.utils.docstrings import arguments_of

Ints: TypeAlias = Sequence[int] | None

_over_axes = op(public=False, spellings={"dim": "axes"})


def _sizes_and_axes(x: Tensor, s: IntsLike | None, axes: IntsLike | None) -> tuple[Shape, Shape]:
    """The sizes, if any are given, and the axes: by default, the last `len(s)` or else all."""
    sizes = () if s is None else as_ints(s, "the size")
    given = range(-(len(sizes) or x.ndim), 0) if axes is None else as_ints(axes, "the axes")
    axes = tuple(as_axis(each, x.ndim) for each in given)
    if not 0 < len(set(axes)) == len(axes) <= x.ndim:
        raise ValueError(
            f"the axes must be distinct axes of shape {list(x.dims)}, got {list(given)}"
        )
    if s is not None and (len(sizes) != len(axes) or any(size < 1 for size in sizes)):
        raise ValueError(f"each of the axes {list(given)} needs a positive size, got {list(sizes)}")
    return sizes, axes


def _transform(
    primitive: Primitive,
    x: Tensor,
    s: IntsLike | None,
    axes: IntsLike | None,
    norm: str,
    hermitian: bool = False,
) -> Tensor:
    """A Hermitian transform is a real one run the other way round, on or to the conjugate."""
    if norm not in prims.OPPOSITE_NORM:
        raise ValueError(f"norm must be 'backward', 'forward' or 'ortho', got {norm!r}")
    norm = prims.OPPOSITE_NORM[norm] if hermitian else norm
    sizes, axes = _sizes_and_axes(x, s, axes)
    x = as_working(x if x.dtype.is_inexact else prims.cast(x, as_dtype(None)))
    if primitive is prims.irfftn:
        size = sizes[-1] if sizes else 2 * (x.dims[axes[-1]] - 1)
        if size < 0:
            raise ValueError(f"axis {axes[-1]} of shape {list(x.dims)} has no frequencies")
        x = _fitted(prims.cast(x, x.dtype.complex), axes, sizes and (*sizes[:-1], size // 2 + 1))
        return primitive(prims.conj(x) if hermitian else x, axes=axes, norm=norm, size=size)
    x = require(x, dtypes.REALS) if primitive is prims.rfftn else x
    spectrum = primitive(_fitted(x, axes, sizes), axes=axes, norm=norm)
    return prims.conj(spectrum) if hermitian else spectrum


def _one_axis(axis: int | None) -> int:
    return -1 if axis is None else axis


def _fitted(x: Tensor, axes: Shape, sizes: Shape) -> Tensor:
    for axis, size in zip(axes, sizes):
        x = prims.fit_axis(x, axis, size)
    return x


@op(public=False)
def fft(
    x: Tensor, n: int | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The discrete Fourier transform of `x` along `axis`.

    Args:
        n: The signal's size, to which `x` is cut or padded with zeros; by default, its own.
        norm: The direction that is divided by the signal's size, "backward" or "forward"; "ortho"
            divides both by its square root.

    >>> oars.fft.fft(oars.to_tensor([3, 1])).real().tolist()
    [4.0, 2.0]
    """
    return _transform(prims.fftn, x, n, _one_axis(axis), norm)


@arguments_of(fft)
@op(public=False)
def ifft(
    x: Tensor, n: int | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The inverse of `fft`, for the spectrum `x` along `axis`.

    >>> oars.fft.ifft(oars.to_tensor([4, 2])).real().tolist()
    [3.0, 1.0]
    """
    return _transform(prims.ifftn, x, n, _one_axis(axis), norm)


@arguments_of(fft)
@op(public=False)
def rfft(
    x: Tensor, n: int | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The `n // 2 + 1` terms of the `fft` of a real `x` along `axis`, which determine the rest.

    >>> oars.fft.rfft(oars.to_tensor([3, 1, 1, 1])).real().tolist()
    [6.0, 2.0, 2.0]
    """
    return _transform(prims.rfftn, x, n, _one_axis(axis), norm)


@arguments_of(fft)
@op(public=False)
def irfft(
    x: Tensor, n: int | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The inverse of `rfft`, for the half spectrum `x` along `axis`.

    Args:
        n: The size of the result, for which `x` is cut or padded with zeros. By default it is `2 *
            (m - 1)`, for m terms.

    >>> oars.fft.irfft(oars.to_tensor([6, 2, 2])).tolist()
    [3.0, 1.0, 1.0, 1.0]
    """
    return _transform(prims.irfftn, x, n, _one_axis(axis), norm)


@arguments_of(irfft)
@op(public=False)
def hfft(
    x: Tensor, n: int | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The real spectrum of a signal with Hermitian symmetry, from its first half `x` along `axis`.

    >>> oars.fft.hfft(oars.to_tensor([3, 1, 1])).tolist()
    [6.0, 2.0, 2.0, 2.0]
    """
    return _transform(prims.irfftn, x, n, _one_axis(axis), norm, hermitian=True)


@arguments_of(fft)
@op(public=False)
def ihfft(
    x: Tensor, n: int | None = None, axis: int = -1, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The inverse of `hfft`, for the real spectrum `x` along `axis`.

    >>> oars.fft.ihfft(oars.to_tensor([6, 2, 2, 2])).real().tolist()
    [3.0, 1.0, 1.0]
    """
    return _transform(prims.rfftn, x, n, _one_axis(axis), norm, hermitian=True)


@arguments_of(fft)
@_over_axes
def fft2(
    x: Tensor,
    s: Ints = None,
    axes: Ints = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
) -> Tensor:
    """The discrete Fourier transform of `x` over two `axes`.

    Args:
        s: The signal's size along each axis, to which `x` is cut or padded with zeros; by default,
            its own.

    >>> oars.fft.fft2(oars.ones([2, 4])).shape
    paddle.Size([2, 4])
    """
    return _transform(prims.fftn, x, s, axes, norm)


@arguments_of(fft2)
@_over_axes
def ifft2(
    x: Tensor,
    s: Ints = None,
    axes: Ints = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
) -> Tensor:
    """The inverse of `fft2`, for the spectrum `x` over two `axes`.

    >>> oars.fft.ifft2(oars.ones([2, 4])).shape
    paddle.Size([2, 4])
    """
    return _transform(prims.ifftn, x, s, axes, norm)


@arguments_of(fft2)
@_over_axes
def rfft2(
    x: Tensor,
    s: Ints = None,
    axes: Ints = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
) -> Tensor:
    """For a real `x`, `rfft` along the last of two `axes`, and `fft` along the other.

    >>> oars.fft.rfft2(oars.ones([2, 4])).shape
    paddle.Size([2, 3])
    """
    return _transform(prims.rfftn, x, s, axes, norm)


@arguments_of(fft)
@_over_axes
def irfft2(
    x: Tensor,
    s: Ints = None,
    axes: Ints = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
) -> Tensor:
    """The inverse of `rfft2`, for the half spectrum `x` over two `axes`.

    Args:
        s: The size of the result along each axis. By default the last is `2 * (m - 1)`, for m
            terms, and the others stay.

    >>> oars.fft.irfft2(oars.ones([2, 3])).shape
    paddle.Size([2, 4])
    """
    return _transform(prims.irfftn, x, s, axes, norm)


@arguments_of(irfft2)
@_over_axes
def hfft2(
    x: Tensor,
    s: Ints = None,
    axes: Ints = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
) -> Tensor:
    """`hfft` of `x` along the last of two `axes`, and `fft` along the other.

    >>> oars.fft.hfft2(oars.ones([2, 3])).shape
    paddle.Size([2, 4])
    """
    return _transform(prims.irfftn, x, s, axes, norm, hermitian=True)


@arguments_of(fft2)
@_over_axes
def ihfft2(
    x: Tensor,
    s: Ints = None,
    axes: Ints = (-2, -1),
    norm: str = "backward",
    name: str | None = None,
) -> Tensor:
    """The inverse of `hfft2`, for the real spectrum `x` over two `axes`.

    >>> oars.fft.ihfft2(oars.ones([2, 4])).shape
    paddle.Size([2, 3])
    """
    return _transform(prims.rfftn, x, s, axes, norm, hermitian=True)


@arguments_of(fft2)
@_over_axes
def fftn(
    x: Tensor, s: Ints = None, axes: Ints = None, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The discrete Fourier transform of `x` over several axes.

    Args:
        axes: By default the last `len(s)`, or else all.

    >>> oars.fft.fftn(oars.ones([2, 2, 4])).shape
    paddle.Size([2, 2, 4])
    """
    return _transform(prims.fftn, x, s, axes, norm)


@arguments_of(fftn)
@_over_axes
def ifftn(
    x: Tensor, s: Ints = None, axes: Ints = None, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The inverse of `fftn`, for the spectrum `x`.

    >>> oars.fft.ifftn(oars.ones([2, 2, 4])).shape
    paddle.Size([2, 2, 4])
    """
    return _transform(prims.ifftn, x, s, axes, norm)


@arguments_of(fftn)
@_over_axes
def rfftn(
    x: Tensor, s: Ints = None, axes: Ints = None, norm: str = "backward", name: str | None = None
) -> Tensor:
    """For a real `x`, `rfft` along the last of several axes, and `fft` along the rest.

    >>> oars.fft.rfftn(oars.ones([2, 2, 4])).shape
    paddle.Size([2, 2, 3])
    """
    return _transform(prims.rfftn, x, s, axes, norm)


@arguments_of(irfft2, fftn)
@_over_axes
def irfftn(
    x: Tensor, s: Ints = None, axes: Ints = None, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The inverse of `rfftn`, for the half spectrum `x`.

    >>> oars.fft.irfftn(oars.ones([2, 2, 3])).shape
    paddle.Size([2, 2, 4])
    """
    return _transform(prims.irfftn, x, s, axes, norm)


@arguments_of(irfftn)
@_over_axes
def hfftn(
    x: Tensor, s: Ints = None, axes: Ints = None, norm: str = "backward", name: str | None = None
) -> Tensor:
    """`hfft` of `x` along the last of several axes, and `fft` along the rest.

    >>> oars.fft.hfftn(oars.ones([2, 2, 3])).shape
    paddle.Size([2, 2, 4])
    """
    return _transform(prims.irfftn, x, s, axes, norm, hermitian=True)


@arguments_of(fftn)
@_over_axes
def ihfftn(
    x: Tensor, s: Ints = None, axes: Ints = None, norm: str = "backward", name: str | None = None
) -> Tensor:
    """The inverse of `hfftn`, for the real spectrum `x`.

    >>> oars.fft.ihfftn(oars.ones([2, 2, 4])).shape
    paddle.Size([2, 2, 3])
    """
    return _transform(prims.rfftn, x, s, axes, norm, hermitian=True)
