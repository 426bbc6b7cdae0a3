"""How tensors are shown."""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.devices import REAL
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import members

_options: dict[str, Any] = {
    "precision": 8,
    "threshold": 1000,
    "edgeitems": 3,
    "sci_mode": False,
    "linewidth": 80,
}


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Choose how tensors print. An option that is left out stays as it is.

    Args:
        precision: The most digits after the point.
        threshold: The most elements that are shown in full.
        edgeitems: Beyond that, how many are shown at each end of an axis.
        sci_mode: Whether floats always have an exponent.
        linewidth: The most characters in a line.

    >>> oars.set_printoptions(precision=2)
    >>> oars.to_tensor([1 / 3])
    Tensor(shape=[1], dtype=float32, place=Place(cpu), stop_gradient=True,
           [0.33])
    >>> oars.set_printoptions(precision=8)
    """
    given = zip(_options, (precision, threshold, edgeitems, sci_mode, linewidth))
    chosen = {name: value for name, value in given if value is not None}
    for name, value in chosen.items():
        if not isinstance(value, int | np.integer) or value < 0:
            raise TypeError(f"set_printoptions: {name} must be a non-negative int, got {value!r}")
    _options.update(chosen)


@members
class Printing(Tensor):
    def __repr__(self) -> str:
        head = f"Tensor(shape={list(self.dims)}, dtype={self.dtype.label}, place={self.place}"
        head += f", stop_gradient={self.stop_gradient}"
        if type(self.array) not in REAL:
            return f"{head}, traced)"
        array = np.asarray(self.array, np.float32 if self.dtype in dtypes.BITS else None)
        scientific = {"float_kind": f"{{:.{_options['precision']}e}}".format}
        indent = " " * len("Tensor(")
        text = np.array2string(
            array,
            _options["linewidth"],
            _options["precision"],
            separator=", ",
            prefix=indent,
            formatter=scientific if _options["sci_mode"] else None,  # type: ignore[arg-type]
            threshold=_options["threshold"],
            edgeitems=_options["edgeitems"],
        )
        return f"{head},\n{indent}{text})"
