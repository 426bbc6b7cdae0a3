"""Window functions. SciPy computes them in float64, and they are constants to a program."""

from __future__ import annotations

import warnings
from typing import Any, TypeAlias

import numpy as np

from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_number
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.creation.filled import placed
from _oars.utils.docstrings import arguments_of

Window: TypeAlias = str | tuple[Any, ...]

_PLAIN = (
    "bartlett",
    "blackman",
    "bohman",
    "cosine",
    "hamming",
    "hann",
    "nuttall",
    "taylor",
    "triang",
    "tukey",
)
_WITH_PARAMETERS = (
    "exponential",
    "gaussian",
    "general_cosine",
    "general_gaussian",
    "general_hamming",
    "kaiser",
)


def _values(window: Window, length: int, periodic: bool, caller: str) -> np.ndarray:
    from scipy.signal import windows

    name, *parameters = window if isinstance(window, tuple) else [window]
    if name not in (names := _PLAIN + _WITH_PARAMETERS):
        raise ValueError(f"{caller}: the window must be one of {sorted(names)}, got {name!r}")
    if window in _WITH_PARAMETERS:
        raise ValueError(f"{caller}: give the window's parameters too, as ({name!r}, ...)")
    if (count := as_number(length, f"{caller}: the length")) < 0 or count != int(count):
        raise ValueError(f"{caller}: the length must be a whole number, got {count}")
    plain = [x.tolist() if isinstance(x, Tensor) else x for x in parameters]
    try:
        return getattr(windows, name)(int(count), *plain, sym=not periodic)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{caller}: cannot make the window {window}: {error}") from None


def get_window(
    window: Window, win_length: int, fftbins: bool = True, dtype: DTypeLike = "float64"
) -> Tensor:
    """A window, to weigh a frame of a signal with. The kinds are those of `scipy.signal.windows`.

    Args:
        window: "bartlett", "blackman", "bohman", "cosine", "hamming", "hann", "nuttall", "taylor",
            "triang" or "tukey"; or a tuple of a name and parameters: `("kaiser", beta)`,
            `("gaussian", std)`, `("exponential", center, tau)`, `("tukey", alpha)`,
            `("taylor", nbar, sll, norm)`, `("general_gaussian", p, sig)`,
            `("general_cosine", coefficients)` or `("general_hamming", alpha)`.
        win_length: How many elements the window has.
        fftbins: True for a periodic window, as spectra need, and False for a symmetric one.
        dtype: A floating-point dtype.

    >>> oars.audio.functional.get_window("triang", 3, fftbins=False).tolist()
    [0.5, 1.0, 0.5]
    """
    return to_tensor(_values(window, win_length, fftbins, "get_window"), as_dtype(dtype))


def _tensor(values: np.ndarray, dtype: DTypeLike | None, layout: Any, *placing: Any) -> Tensor:
    if layout is not None:
        warnings.warn("a window is always dense, so its layout is ignored", stacklevel=3)
    return placed(to_tensor(values, as_dtype(dtype)), *placing)


def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DTypeLike | None = "float32",
    layout: Any = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """The Hann window: one period of a cosine, from 0 up to 1 and back.

    Args:
        window_length: How many elements the window has.
        periodic: True for a window that repeats, as spectra need, and False for a symmetric one.
        dtype: A floating-point dtype, or None for the default one.
        layout: Ignored, with a warning: the result is dense.

    >>> oars.hann_window(4).tolist()
    [0.0, 0.5, 1.0, 0.5]
    """
    values = _values("hann", window_length, periodic, "hann_window")
    return _tensor(values, dtype, layout, device, requires_grad, pin_memory)


@arguments_of(hann_window)
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike | None = "float32",
    layout: Any = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """The Hamming window: `alpha` less `beta` times one period of a cosine.

    >>> oars.hamming_window(2, alpha=0.75, beta=0.25).tolist()
    [0.5, 1.0]
    """
    hann = _values("hann", window_length, periodic, "hamming_window")
    values = as_number(alpha, "alpha") + as_number(beta, "beta") * (2 * hann - 1)
    return _tensor(values, dtype, layout, device, requires_grad, pin_memory)


@arguments_of(hann_window)
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DTypeLike | None = "float32",
    layout: Any = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """The Kaiser window. A larger `beta` makes it narrower, and its side lobes lower.

    >>> oars.kaiser_window(2, beta=0.0).tolist()
    [1.0, 1.0]
    """
    values = _values(("kaiser", beta), window_length, periodic, "kaiser_window")
    return _tensor(values, dtype, layout, device, requires_grad, pin_memory)


@arguments_of(hann_window)
def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DTypeLike | None = "float32",
    layout: Any = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """The Blackman window: a sum of three cosines, with lower side lobes than Hann's.

    >>> round(oars.blackman_window(4)[1].item(), 2)
    0.34
    """
    values = _values("blackman", window_length, periodic, "blackman_window")
    return _tensor(values, dtype, layout, device, requires_grad, pin_memory)


@arguments_of(hann_window)
def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DTypeLike | None = "float32",
    layout: Any = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """The Bartlett window: a triangle, from 0 up to 1 and back.

    >>> oars.bartlett_window(4).tolist()
    [0.0, 0.5, 1.0, 0.5]
    """
    values = _values("bartlett", window_length, periodic, "bartlett_window")
    return _tensor(values, dtype, layout, device, requires_grad, pin_memory)
