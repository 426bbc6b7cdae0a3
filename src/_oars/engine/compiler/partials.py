"""Emits the kernel that finishes a reduction which tasks have shared, each leaving a row."""

from _oars.engine.compiler.target import Target
from _oars.engine.compiler.templates.writer import Writer
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Reduction


def partials_ir(primitive: Reduction, total: DType, result: DType, target: Target) -> str:
    """An item is a column. The numbers are the positions of the rows and the result among the
    buffers. Only sums take complex numbers, and those are pairs of columns."""
    k = Writer(target, 2)
    rows, y = k.array(total.real, 2, k.numbers[0], 0), k.array(result.real, 1, k.numbers[1], 5)
    assert primitive.lower is not None
    for j in k.vectors(k.last - k.first, k.width(total.real)):
        value = k.variable(rows.ahead(k.first + j).load())
        with k.loop(1, rows.dims[0]) as row:
            value.set(primitive.lower(k.b, value.get(), rows[row].ahead(k.first + j).load()))
        y[k.first + j].store(value.get())
    return k.finish()
