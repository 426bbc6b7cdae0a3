"""Launches the hand-written kernels. Each function here stands for a primitive's reference."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler.grid import WARP, WARPS
from _oars.engine.compiler.templates import gpu, regions
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive
from _oars.engine.devices.cuda.forms import scatter_rows


def _launch(
    device: Any, emit: Callable[..., None], variant: Any, items: int, *arrays: DeviceArray
) -> None:
    table = [1, items]
    for x in arrays:  # an axis of size 1 broadcasts
        steps = (0 if size == 1 else by // x.dtype.itemsize for size, by in zip(x.shape, x.strides))
        table += device.address(x), *x.shape, *steps
    kinds = tuple((BY_NUMPY[x.dtype], x.ndim) for x in arrays)
    function = device.load(gpu.thread_ir(emit, kinds, variant, device.target))
    device.launch(function, (-(-items // (WARP * WARPS)), 1), np.array(table, np.int64).tobytes())


def _in_words(x: DeviceArray, word: np.dtype) -> DeviceArray:
    """A row-major matrix, with each element taken as one or two of another type."""
    columns = x.shape[1] * x.dtype.itemsize // word.itemsize
    return x.viewed((x.shape[0], columns), word, (columns, 1), 0)


def _scatter(
    device: Any, x: DeviceArray, updates: DeviceArray, cells: DeviceArray, how: Primitive
) -> DeviceArray | None:
    """Sorting keeps each cell's updates in their order, so the result is the reference's."""
    if how is prims.scatter:
        word = np.dtype(f"i{min(x.dtype.itemsize, 8)}")  # so that every bit is kept
    elif x.dtype.kind == "c" and how is not prims.scatter_add:
        return None
    else:
        word = BY_NUMPY[x.dtype].real.numpy
    order = device.apply(
        prims.argsort, [cells], {"axis": 0, "descending": False, "count": cells.size}
    )
    y = x.copy()
    table, rows = (_in_words(each, word) for each in (y, device.row_major(updates)))
    _launch(device, gpu.scatter_runs, how, rows.size, table, rows, cells, order)
    return y


def _over_rectangles(template: Any, primitive: Primitive, device: Any, *arrays: DeviceArray) -> Any:
    y = device.result_of(primitive, arrays, {})
    _launch(device, template.emit_element, None, math.prod(y.shape), y, *arrays)
    return y


def _lattice_totals(device: Any, edges: DeviceArray) -> DeviceArray:
    totals = device.result_of(prims.lattice_totals, [edges], {})
    _launch(device, gpu.lattice_totals, None, edges.shape[2], totals, edges)
    return totals


def _lattice_flow(device: Any, edges: DeviceArray, nodes: DeviceArray, backward: bool) -> Any:
    flow = nodes.copy()
    _launch(device, gpu.lattice_flow, backward, edges.shape[2], flow, edges)
    return flow


KERNELS: dict[Primitive, Callable[..., DeviceArray | None]] = {
    scatter_rows: _scatter,
    prims.region_sum: functools.partial(_over_rectangles, regions.SUM, prims.region_sum),
    prims.region_argmax: functools.partial(_over_rectangles, regions.ARGMAX, prims.region_argmax),
    prims.lattice_totals: _lattice_totals,
    prims.lattice_flow: _lattice_flow,
}
