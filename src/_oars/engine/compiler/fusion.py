"""Decides which nodes are computed together, in one kernel.

First the *anchors* are chosen: nodes that are computed once, at a place of their own. All other
nodes are inlined wherever they are read. Then each anchor joins a Group, if one has its loops
and can give it what it reads without a trip through memory.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from _oars.engine import prims
from _oars.engine.compiler.indexing import Index, input_index, loop_sizes, plain_index, view_axes
from _oars.engine.core.primitive import Kind
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node, ancestors
from _oars.engine.graph.layouts import arrange, order_of

LOAD_COST = 4  # costs are in instructions per element
REUSE_COST = 16  # a value that costs more is not computed twice
STORE_COST = 48  # of a trip through memory, for a value that would otherwise never make one
STORE_LIMIT = 1 << 23  # elements; such a value is stored only if it can stay in the last cache
BROADCAST_COST = LOAD_COST + 4  # nor, above this, once for each of its repetitions
INLINE_LIMIT = 320  # bounds both the size of an expression and its depth
OPERAND_LIMIT = 24  # more streams than this defeat the prefetcher and the register allocator
ROW_LIMIT = 1 << 17  # elements of a row that is to stay in cache between its passes
COLUMN_LIMIT = 256  # the same for a reduction across rows, which walks many columns at once
FEW_ROWS = 8  # too few to share among threads, unless each is split
SMALL_PART = 3  # times its size that a whole must be
LOOKBACK = 8  # groups to try, latest first


@dataclass(eq=False)
class Group:
    """One step of a plan: a kernel, or a single call of a reference."""

    number: int
    sizes: Shape  # of the loops
    lowered: bool
    reduced: tuple[int, ...] = ()  # the loops that its reductions fold
    members: dict[Node, Index] = field(default_factory=dict)
    stages: dict[Node, int] = field(default_factory=dict)  # the pass over the row that makes each
    reads: set[Node] = field(default_factory=set)  # buffers
    after: int = 0  # a bit for each group that must run first
    reason: str = ""  # why its first member joined no earlier group

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(loop for loop in range(len(self.sizes)) if loop not in self.reduced)


def is_transparent(node: Node) -> bool:
    """Whether the node is a view that kernels see through, to its input."""
    return node.root is not node and view_axes(node) is not None


def is_reduction(node: Node) -> bool:
    return node.primitive is not None and node.primitive.kind is Kind.REDUCTION


def is_product(node: Node) -> bool:
    return node.primitive is not None and node.primitive.kind is Kind.CONTRACTION


def rows_stay_in_cache(reduction: Node) -> bool:
    """Whether a kernel may go on to use the reduction's results. If not, it may split its rows."""
    x, axes = reduction.inputs[0], reduction.params["axes"]
    row = math.prod(x.dims[axis] for axis in axes)
    if x.size <= ROW_LIMIT // 4:
        return True
    if x.size < FEW_ROWS * row:
        return False
    innermost = [axis for axis in order_of(x) if x.dims[axis] != 1][-1]
    return row <= (ROW_LIMIT if innermost in axes else COLUMN_LIMIT)


def reduction_loops(node: Node) -> tuple[Shape, tuple[int, ...]]:
    dims = node.inputs[0].dims
    axes = [axis for axis, size in enumerate(dims) if size != 1]
    return loop_sizes(dims), tuple(n for n, axis in enumerate(axes) if axis in node.params["axes"])


def _why_unfused(node: Node) -> str:
    if node.primitive is not None and node.primitive.holds_graphs:
        return "has a plan of its own"
    has_kernel = node.primitive is not None and node.primitive.has_template
    return "has a kernel of its own" if has_kernel else "has no generated code"


def choose_anchors(nodes: list[Node], outputs: list[Node]) -> dict[Node, str]:
    """The anchors, each with the reason for it."""
    anchors = {node.root: "it is a result" for node in outputs}
    readers: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in reversed(nodes):
        if node.root is not node:
            if not is_transparent(node):
                anchors.setdefault(node.root, f"{node.primitive} needs it in memory")
            readers[node.inputs[0]] += readers[node]
            continue
        for source in set(node.inputs):
            readers[source].append(node)
        if not node.is_lowered or is_product(node):
            anchors[node] = "it is a product" if node.is_lowered else f"it {_why_unfused(node)}"
            for source in node.inputs:
                anchors.setdefault(source.root, f"{node.primitive} needs it in memory")
        elif is_reduction(node):
            anchors[node] = "it is a reduction"
        elif node.primitive is prims.gather:
            anchors.setdefault(node.inputs[0].root, "gather needs it in memory")
        elif node.primitive is arrange:
            anchors.setdefault(node, "it changes the layout")
    for node in _epilogue_ends(nodes, outputs):
        anchors.setdefault(node, "it ends a product's epilogue")

    costs: dict[Node, int] = {}
    largest_load: dict[Node, int] = {}
    for node in nodes:
        if node not in anchors and node.primitive is not None:
            sources = set(node.inputs)
            cost = costs[node] = max(node.primitive.cost, 1) + sum(costs[each] for each in sources)
            largest_load[node] = max((largest_load[each] for each in sources), default=1)
            if node.root is not node:
                if cost > INLINE_LIMIT:  # it is then read as it lies in memory
                    anchors[node] = anchors.setdefault(
                        node.root, "its views are too many to inline"
                    )
                    costs[node] = LOAD_COST
                continue
            reason = _reason_to_anchor(node, cost, largest_load[node], readers[node])
            if reason is None:
                continue
            anchors[node] = reason
        costs[node], largest_load[node] = (LOAD_COST if node.dims else 0), node.size
    return anchors


def _epilogue_ends(nodes: list[Node], outputs: list[Node]) -> list[Node]:
    """Where a product is used only through one value made from it, that is stored in its place."""
    latest: dict[Node, int] = {}  # the id of the last product that each node depends on
    owners: dict[Node, Node] = {}  # the product in whose epilogue each node could be
    exits: dict[Node, set[Node]] = {}
    for node in nodes:
        latest[node] = last = max((latest[x] for x in node.inputs), default=-1)
        if is_product(node):
            latest[node], owners[node], exits[node] = node.id, node, set()
        elif last >= 0 and node.primitive and node.primitive.kind is Kind.ELEMENTWISE:
            recent = [x for x in node.inputs if latest[x] == last]
            fits = node.is_lowered and node.dtype.itemsize <= max(
                x.dtype.itemsize for x in node.inputs
            )
            if fits and all(x in owners and x.dims == node.dims for x in recent):
                owners[node] = owners[recent[0]]
        for source in node.inputs:
            if source in owners and owners[source] is not owners.get(node):
                exits[owners[source]].add(source)
    for node in (each for each in outputs if each in owners):
        exits[owners[node]].add(node)
    return [node for each in exits.values() if len(each) == 1 for node in each]


def _reason_to_anchor(node: Node, cost: int, largest_load: int, readers: list[Node]) -> str | None:
    if cost > INLINE_LIMIT:
        return "its expression is too long to inline"
    repeated = any(
        reader.primitive is not prims.place and reader.size > node.size for reader in readers
    )
    if cost > BROADCAST_COST and repeated:
        return "it is costly and is broadcast"
    # A kernel computes each part that it places for all of its elements, and masks the result.
    if cost > REUSE_COST and any(x.size >= SMALL_PART * node.size for x in readers):
        return "it is costly and is a small part of a concatenation"
    # A value that is much larger than its sources may be cheaper to recompute than to store.
    # And one reader that takes it at neighbouring places finds all that it is made from in cache.
    limit = REUSE_COST if len(set(readers)) > 1 else 3 * REUSE_COST
    if cost <= limit or len(readers) < 2:
        return None
    is_dearer = cost * (len(readers) - 1) > STORE_COST and node.size <= STORE_LIMIT
    return (
        "it is costly and is used more than once"
        if is_dearer or largest_load * 8 > node.size
        else None
    )


class Fusion:
    """A Graph's groups, in the order to run them."""

    def __init__(self, graph: Graph) -> None:
        nodes = ancestors(graph.outputs)
        self.anchors = choose_anchors(nodes, graph.outputs)
        self.group_of: dict[Node, Group] = {}
        self._groups: list[Group] = []
        for node in nodes:
            if node in self.anchors and node.primitive is not None and node.root is node:
                self._place(node)
        self.groups = list(self._in_order())
        self.stored = {node.root for node in graph.outputs}
        for group in self.groups:
            self.stored |= group.reads

    def is_loaded(self, node: Node) -> bool:
        """Whether a kernel reads the node, rather than inlining it."""
        if node.root is not node:
            return node in self.anchors or not is_transparent(node)
        return node.primitive is None or node in self.anchors

    def _reads(self, anchor: Node, index: Index) -> set[tuple[Node, Index | None]]:
        """The loaded nodes under an anchor, and where; None means anywhere."""
        found: set[tuple[Node, Index | None]] = set()
        seen, pending = set(), [(anchor, index)]
        while pending:
            node, index = pending.pop()
            for position, source in enumerate(node.inputs):
                read = source, index if is_reduction(node) else input_index(node, position, index)
                if node.primitive is prims.gather and position == 0:
                    found.add((source, None))
                elif self.is_loaded(source):
                    found.add(read)
                elif read not in seen:
                    seen.add(read)
                    pending.append(read)
        return found

    def _place(self, node: Node) -> None:
        if not node.is_lowered or is_product(node):
            group = self._new_group(loop_sizes(node.dims), node.is_lowered, self.anchors[node])
            index = plain_index(node.dims, range(len(node.dims)))
            self._add(group, node, index, {(source, None) for source in node.inputs})
            return
        dims = node.inputs[0].dims if is_reduction(node) else node.dims
        index = plain_index(dims, range(len(dims)))
        reads = self._reads(node, index)
        buffers = {source.root for source, _ in reads if source.size > 1}
        producers = {self.group_of[x.root] for x, _ in reads if x.root in self.group_of}
        recent = self._groups[-LOOKBACK:]
        neighbours = {g for g in recent if g.lowered and not buffers.isdisjoint(g.reads)}
        reasons = []
        for group in sorted(producers | neighbours, key=lambda g: (g not in producers, -g.number)):
            reason = self._join(group, node, dims, reads)
            if reason is None:
                return
            reasons.append(reason)
        group = self._new_group(loop_sizes(dims), True, reasons[0] if reasons else "")
        self._add(group, node, index, reads)

    def _join(
        self, group: Group, node: Node, dims: Shape, reads: set[tuple[Node, Index | None]]
    ) -> str | None:
        """Add the node to the group, or say why not."""
        if not group.lowered:
            first = next(iter(group.members))
            return f"it follows {first.primitive}, which {_why_unfused(first)}"
        sizes, index = loop_sizes(dims), plain_index(dims, range(len(dims)))
        per_row = sizes != group.sizes
        if is_product(next(iter(group.members))):
            if is_reduction(node):
                return "a product's epilogue cannot reduce"
            if group.members.keys().isdisjoint(source.root for source, _ in reads):
                return "it does not use the product"
        elif any(each.primitive is arrange for each in (node, *group.members)):
            return "its layout differs"
        if is_reduction(node):
            if per_row or group.reduced not in ((), reduction_loops(node)[1]):
                return "it reduces other axes"
        elif per_row:
            if not group.reduced or sizes != tuple(group.sizes[loop] for loop in group.kept):
                return "its shape differs"
            index = plain_index(dims, group.kept)
            reads = self._reads(node, index)
        for source, where in reads:
            producer = self.group_of.get(source.root)
            if producer is group and (source.root is not source or where != group.members[source]):
                return "it reads other elements than those just computed"
            if producer not in (None, group) and producer.after >> group.number & 1:
                return "a kernel must run in between"
        staged = per_row or self._stage(group, reads) > 0
        if staged and not all(map(rows_stay_in_cache, filter(is_reduction, group.members))):
            return "the reduction is too long to keep in cache"
        streams = {each for each in group.reads.union(r for r, _ in reads) if each.size > 1}
        if len(streams | group.members.keys()) > OPERAND_LIMIT:
            return "the kernel would have too many operands"
        self._add(group, node, index, reads)
        return None

    @staticmethod
    def _stage(group: Group, reads: set[tuple[Node, Index | None]]) -> int:
        inside = [source for source, _ in reads if source in group.members]
        return max((group.stages[each] + is_reduction(each) for each in inside), default=0)

    def _new_group(self, sizes: Shape, lowered: bool, reason: str) -> Group:
        self._groups.append(Group(len(self._groups), sizes, lowered, reason=reason))
        return self._groups[-1]

    def _add(
        self, group: Group, node: Node, index: Index, reads: set[tuple[Node, Index | None]]
    ) -> None:
        group.stages[node] = self._stage(group, reads)
        if group.lowered and is_reduction(node):
            group.reduced = reduction_loops(node)[1]
            index = plain_index(node.dims, group.kept)
        group.members[node] = index
        self.group_of[node] = group
        before = group.after
        for buffer in {source.root for source, _ in reads} - group.members.keys():
            group.reads.add(buffer)
            if producer := self.group_of.get(buffer):
                group.after |= producer.after | 1 << producer.number
        if group.after != before and len(group.members) > 1:
            for later in self._groups:
                if later.after >> group.number & 1:
                    later.after |= group.after

    def _in_order(self) -> Iterator[Group]:
        """As close to the program's order as dependences allow, which keeps buffers short-lived."""
        waiting = {
            group: {self.group_of[each] for each in group.reads if each in self.group_of}
            for group in self._groups
        }
        followers: dict[Group, list[Group]] = {group: [] for group in self._groups}
        for group, producers in waiting.items():
            for producer in producers:
                followers[producer].append(group)
        ready = [group.number for group in self._groups if not waiting[group]]
        while ready:
            group = self._groups[heapq.heappop(ready)]
            yield group
            for follower in followers[group]:
                waiting[follower].remove(group)
                if not waiting[follower]:
                    heapq.heappush(ready, follower.number)
