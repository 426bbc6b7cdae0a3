"""`explain`: what the compiler made of a function."""

from __future__ import annotations

import html
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from _oars.compile.calls import Tree
from _oars.compile.recorder import Flush, user_line
from _oars.compile.static_function import StaticFunction, record
from _oars.compile.stretch import Segment
from _oars.engine.compiler import llvm
from _oars.engine.compiler.target import Target, host, named
from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import local
from _oars.engine.core.shapes import dense_strides
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.capture import Captured
from _oars.engine.runtime.compiled_graph import CompiledGraph
from _oars.engine.runtime.device_plans import CudaPlan
from _oars.engine.runtime.plan import Plan, Step

_FOR_GRADIENTS = "the program keeps a tensor that later ops use, and may ask for its gradient"


def summary(names: Sequence[str]) -> str:
    return ", ".join(
        name if count == 1 else f"{name} x{count}" for name, count in Counter(names).items()
    )


class Kernel:
    """One step of a plan: its fused `ops`, the `bytes` that it moves, and its `assembly`."""

    def __init__(self, plan: Plan, step: Step, call: Any, target: Target) -> None:
        self.ops, self.bytes = plan.fused_names(step), plan.bytes_moved(step)
        self.reason = step.reason
        self.reads, self.writes = step.reads, step.writes
        written = [plan.graph.nodes[id] for id in step.writes]
        self.results = ", ".join(f"{node.dtype.label}{list(node.dims)}" for node in written)
        self._call, self._target = call, target

    @cached_property
    def assembly(self) -> str:
        """Empty for a step that calls a library."""
        return "\n".join(
            llvm.assembly(each, self._target) for each in self._call.sources(self._target)
        )


class Part(NamedTuple):
    """What was compiled of one stretch, or of one segment of it."""

    kernels: list[Kernel]
    backward_kernels: list[Kernel]
    ended_because: str


class Report:
    """`kernels` is the forward pass, and `backward_kernels` the backward, if gradients flow.

    `stretches` has them part by part. `recorded_because` says what was new in the function's latest
    recordings.
    """

    def __init__(self, name: str, stretches: list[Part], recorded_because: list[str]) -> None:
        self.name, self.stretches, self.recorded_because = name, stretches, recorded_because
        self.kernels = [kernel for part in stretches for kernel in part.kernels]
        self.backward_kernels = [x for part in stretches[::-1] for x in part.backward_kernels]

    def _passes(self) -> list[tuple[str, list[Kernel]]]:
        passes = []
        for n, part in enumerate(self.stretches):
            which = f"stretch {n}, " if len(self.stretches) > 1 else ""
            passes.append((f"{which}forward", part.kernels))
            passes += [(f"{which}backward", part.backward_kernels)] * bool(part.backward_kernels)
        return passes

    def _notes(self) -> list[str]:
        ends = enumerate(part.ended_because for part in self.stretches[:-1])
        notes = [f"stretch {n} ends because {why}" for n, why in ends]
        return notes + [f"recorded again because {why}" for why in self.recorded_because]

    def __str__(self) -> str:
        lines = []
        for title, kernels in self._passes():
            rows = [("#", "bytes", "results", "ops", "starts a kernel because")]
            for n, kernel in enumerate(kernels):
                reason = kernel.reason or "it shares no data with an earlier kernel"
                rows.append(
                    (str(n), f"{kernel.bytes:,}", kernel.results, summary(kernel.ops), reason)
                )
            widths = [max(map(len, column)) for column in zip(*rows)]
            lines.append(f"{self.name}, {title}: {len(kernels)} kernel{'s' * (len(kernels) != 1)}")
            lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(lines + self._notes())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        name = html.escape(self.name)
        parts = [f"<h3>{name}, {title}</h3>{_drawing(each)}" for title, each in self._passes()]
        return "".join(parts + [f"<p>{html.escape(note)}</p>" for note in self._notes()])

    def save(self, path: str | Path) -> None:
        """Write the drawing as a page of HTML."""
        head = f'<!doctype html><meta charset="utf-8"><title>{html.escape(self.name)}</title>'
        Path(path).write_text(head + self._repr_html_(), encoding="utf-8")


_WIDTH, _LINE, _GAP, _COLUMNS = 290, 16, 36, 38
_STROKE, _FONT = 'stroke="#47709e"', 'font-family="monospace" font-size="12"'
_BOX = f'rx="6" fill="#eef4fb" {_STROKE}'


def _drawing(kernels: Sequence[Kernel]) -> str:
    """An SVG with a box for each kernel, below those whose results it reads."""
    makers = {id: kernel for kernel in kernels for id in kernel.writes}
    sources = {k: {makers[id] for id in k.reads if id in makers} for k in kernels}
    depths: dict[Kernel, int] = {}
    for kernel in kernels:
        depths[kernel] = 1 + max((depths[each] for each in sources[kernel]), default=-1)
    boxes: dict[Kernel, tuple[int, int, int]] = {}
    shapes, top = [], 4
    for depth in range(max(depths.values(), default=-1) + 1):
        level = [kernel for kernel in kernels if depths[kernel] == depth]
        for column, kernel in enumerate(level):
            texts = (
                f"#{kernels.index(kernel)}: {kernel.bytes:,} bytes",
                summary(kernel.ops),
                f"→ {kernel.results}",
            )
            lines = [line for text in texts for line in textwrap.wrap(text, _COLUMNS)]
            x, y, height = boxes[kernel] = (
                4 + column * (_WIDTH + _GAP),
                top,
                _LINE * (len(lines) + 1),
            )
            shapes.append(f"<g><title>{html.escape(kernel.reason)}</title>")
            shapes.append(f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{height}" {_BOX}/>')
            for n, line in enumerate(lines, 1):
                shapes.append(
                    f'<text x="{x + 8}" y="{y + 4 + n * _LINE}">{html.escape(line)}</text>'
                )
            shapes.append("</g>")
        top += max(boxes[kernel][2] for kernel in level) + _GAP
    edges = []
    for kernel, (x, y, _) in boxes.items():
        for left, above, height in sorted(boxes[each] for each in sources[kernel]):
            ends = f"M{left + _WIDTH // 2} {above + height} L{x + _WIDTH // 2} {y}"
            edges.append(f'<path d="{ends}" {_STROKE}/>')
    width = max((x for x, _, _ in boxes.values()), default=0) + _WIDTH + 4
    return f'<svg width="{width}" height="{top}" {_FONT}>{"".join(edges + shapes)}</svg>'


def _plans(function: CompiledGraph, inputs: Sequence[Tensor], target: Target) -> list[Plan]:
    def plan_of(function: CompiledGraph) -> Plan:
        return CudaPlan(function.graph) if target.is_gpu else function.plan

    needs = tuple(local.context.grad_enabled and x.history is not None for x in inputs)
    if not any(needs):
        return [plan_of(function)]
    split = function.split(needs)
    if not any(split.flowing):
        return [plan_of(split.forward)]
    derivative, outputs = split.derivative, enumerate(function.graph.outputs)
    seeds = {n: dense_strides(node.dims) for n, node in outputs if split.flowing[n]}
    forward = plan_of(split.forward)
    everything = forward.graph.inputs + forward.graph.outputs
    backward, _ = derivative.backward([everything[n].strides for n in split.kept], seeds, needs)
    return [forward, plan_of(CompiledGraph(backward))]


def explain(fn: Callable[..., Any], *args: Any, target: str | None = None) -> Report:
    """Call `fn(*args)` as `to_static` would, and report its kernels.

    `target` is "avx512", "avx2", "x86-64", "aarch64", or a GPU from "sm_70" to "sm_90"; by
    default, this processor.

    >>> report = oars.jit.explain(lambda x: (x * x).sum(-1).sqrt(), oars.ones([64, 32]))
    >>> [kernel.ops for kernel in report.kernels]
    [['multiply', 'reduce_sum', 'sqrt']]
    """
    chosen = host() if target is None else named(target)
    compiled = getattr(fn, "forward", fn)
    compiled = getattr(compiled, "__func__", compiled)
    tree, parts = compiled.tree if isinstance(compiled, StaticFunction) else Tree(), list[Part]()

    def describe(flush: Flush) -> None:
        def visit(segment: Segment, captured: Captured | None, inputs: list[Tensor]) -> None:
            plans = _plans(captured.function, inputs, chosen) if captured else []
            passes = [[Kernel(p, *each, chosen) for each in zip(p.steps, p.calls)] for p in plans]
            is_last = segment is flush.stretch.segments[-1]
            reason = flush.reason + user_line() if is_last else _FOR_GRADIENTS
            passes += [[], []]
            parts.append(Part(passes[0], passes[1], reason))

        flush.visitors.append(visit)

    record(fn, args, {}, tree, describe)
    return Report(getattr(fn, "__name__", type(fn).__name__), parts, list(tree.novelties)[1:])
