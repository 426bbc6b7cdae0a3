"""The CTC loss and its gradient. An item is a sample, whose lattice is held only for that time.

The inputs are log-probabilities [frames, batch, classes]; each state's class and whether it may be
reached by a skip, [batch, states]; and columns of the counts of frames and of labels.
"""

import math

from _oars.engine.compiler.templates.base import Template, Work, dense
from _oars.engine.compiler.templates.writer import Array, Int, Writer
from _oars.engine.core.dtypes import float64
from _oars.engine.core.lanes import Lanes
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph
from _oars.engine.vector_math.exponential import exp_of_negative, log


class _Lattice:
    """Rows of log-weights, each with two states that cannot be reached before and after it."""

    def __init__(self, k: Writer, rows: Int | int, arrays: tuple[Array, ...]) -> None:
        self.k, self.width = k, k.width(float64)
        self.x, self.spelling, self.may_skip, self.durations, self.sizes = arrays
        pitch = self.spelling.dims[1].rounded_up(self.width) + self.width
        self.totals = k.scratch(float64, rows + 1, pitch).ahead(self.width)
        self.spare = k.scratch(float64, 5, pitch).ahead(self.width)
        self.emitted, self.skips = self.spare[0], self.spare[1]

    def fill(self, rows: Array, count: Int | int) -> None:
        with (
            self.k.loop(-self.width, rows.strides[0] * count, self.width) as j,
            self.k.b.lanes(self.width),
        ):
            rows.ahead(j).store(-math.inf)

    def enter(self, sample: Int) -> None:
        k, self.sample = self.k, sample
        self.frames = self.durations[sample].get().min(self.x.dims[0])
        self.states = (2 * self.sizes[sample].get().max(0) + 1).min(self.spelling.dims[1])
        self.fill(self.spare, 4)
        with k.loop(0, self.states) as state:
            zero = k.b.constant(0, float64.numpy)
            self.skips[state].store(
                k.b.select(self.may_skip[sample, state].load(), zero, -math.inf)
            )

    def of_class(self, row: Array, state: Int) -> Array:
        return row[self.spelling[self.sample, state].get().max(0).min(row.dims[0] - 1)]

    def read(self, frame: Int) -> None:
        with self.k.loop(0, self.states) as state:
            self.emitted[state].store(self.of_class(self.x[frame, self.sample], state).load())

    def log_sum(self, *terms: Lanes) -> Lanes:
        b, peak = self.k.b, terms[0]
        for term in terms[1:]:
            peak = b.select(term > peak, term, peak)
        peak = b.select(peak == -math.inf, 0.0, peak)
        first, *others = (exp_of_negative(b, term - peak) for term in terms)
        return peak + log(b, sum(others, first))

    def forward(self, rows: Int | int) -> Lanes:
        """The log of the total over all paths. Frame t leaves its totals in row (t + 1) % rows."""
        k = self.k
        self.fill(self.totals, (self.frames + 1).min(rows))
        self.totals.store(0)
        with k.loop(0, self.frames) as frame:
            self.read(frame)
            old, new = self.totals[frame % rows], self.totals[(frame + 1) % rows]
            with k.loop(0, self.states, self.width) as j, k.b.lanes(self.width):
                skipped = old[j - 2].load() + self.skips[j].load()
                new[j].store(
                    self.log_sum(old[j].load(), old[j - 1].load(), skipped) + self.emitted[j].load()
                )
        last = self.totals[self.frames.max(0) % rows]
        return self.log_sum(last[self.states - 1].load(), last[self.states - 2].load())


class _Alignment(Template):
    def prepare(self, graph: ArrangedGraph, node: Node, *inputs: Node) -> Node:
        return self.call(
            graph, Spec(node.dims, node.dtype), *(dense(graph, x, *x.dims) for x in inputs)
        )

    def work_of(self, node: Node, threads: int) -> Work:
        (frames, batch, _), states = node.inputs[-5].dims, node.inputs[-4].dims[1]
        return Work(batch, 100 * frames * states)


class Loss(_Alignment):
    def emit(self, k: Writer, variant: None, loss: Array, *inputs: Array) -> None:
        lattice = _Lattice(k, 2, inputs)
        with k.items() as sample:
            lattice.enter(sample)
            loss[sample].store(-lattice.forward(2))


class Gradient(_Alignment):
    def emit(self, k: Writer, variant: None, grads: Array, g: Array, *inputs: Array) -> None:
        rows, b = grads.dims[0] + 1, k.b
        lattice = _Lattice(k, rows, inputs)
        onward, entered = (
            lattice.spare[2],
            lattice.spare[3],
        )  # without and with a frame's own weight
        with k.items() as sample:
            lattice.enter(sample)
            with k.loop(0, grads.dims[0]) as frame:
                grads[frame, sample].clear(grads.dims[2])
            total, states, factor = lattice.forward(rows), lattice.states, -g[sample].load()
            onward[states - 1].store(0)
            onward[(states - 2).max(0)].store(0)
            with k.when(k.bits(total != -math.inf) > 0), k.loop(0, lattice.frames) as n:
                frame = lattice.frames - 1 - n
                shares = lattice.totals[frame + 1]
                lattice.read(frame)
                with k.loop(0, states, lattice.width) as j, b.lanes(lattice.width):
                    through = shares[j].load() + onward[j].load() - b.splat(total)
                    shares[j].store(exp_of_negative(b, through) * b.splat(factor))
                    entered[j].store(onward[j].load() + lattice.emitted[j].load())
                with k.loop(0, states) as state:
                    place = lattice.of_class(grads[frame, sample], state)
                    place.store(place.load(float64) + shares[state].load())
                with k.loop(0, states, lattice.width) as j, b.lanes(lattice.width):
                    skipped = entered[j + 2].load() + lattice.skips[j + 2].load()
                    onward[j].store(
                        lattice.log_sum(entered[j].load(), entered[j + 1].load(), skipped)
                    )


Loss("ctc")
Gradient("ctc_gradient")
