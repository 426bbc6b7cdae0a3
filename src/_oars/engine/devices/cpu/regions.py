"""A primitive over rectangles of images, bound to sizes and ready to launch."""

import functools

from _oars.engine import prims
from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.regions import Sizes, regions_ir
from _oars.engine.compiler.target import Target, host
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Primitive
from _oars.engine.devices.cpu.kernels import Kernel, layout_of
from _oars.engine.devices.cpu.threads import thread_count
from _oars.engine.graph.graph import Node

TASK_ELEMENTS = 1 << 15  # fewer are not worth another thread


@functools.cache
def _compiled(primitive: Primitive, dtype: DType, target: Target) -> Code:
    return Code(regions_ir(primitive, dtype, target), "kernel")


class RegionKernel(Kernel):
    """The first input's channels must lie side by side. Other strides may be anything."""

    def __init__(self, node: Node) -> None:
        x, *weights, _, top, _, left, _ = node.inputs
        assert node.primitive is not None
        self._variant = node.primitive, x.dtype
        super().__init__(
            [*(each.root.id for each in node.inputs), node.id], {node.id: layout_of(node)}
        )
        if node.primitive is prims.region_spread:  # each task visits every grid, so there are few
            images, work, most = node, node.dims[0] * node.dims[1], 2 * thread_count()
        else:
            images, work, most = x, top.dims[0], 16 * thread_count()
        wanted = min(most, max(node.size, x.size) // TASK_ELEMENTS) if thread_count() > 1 else 1
        share = -(-work // max(wanted, 1))
        counts = [each.dims[2] for each in weights] or [0, 0]
        table = list(Sizes._make((share, *images.dims, *top.dims, left.dims[1], *counts)))
        for each in (*node.inputs, node):
            table += each.offset, *each.strides
        self.tables.append([0, -(-work // share), *table])

    def sources(self, target: Target) -> list[str]:
        return [regions_ir(*self._variant, target)]

    def codes(self) -> list[Code]:
        return [_compiled(*self._variant, host())]
