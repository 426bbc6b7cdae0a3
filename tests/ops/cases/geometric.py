import operator

import numpy as np

from _oars.distributions.arguments import ensured
from _oars.geometric.segments import reduce_groups
from oars import geometric, incubate
from tests.ops.table import OpCase, Sample

DTYPES, IDS = ("float32", "float64"), ("int64",)
SRC, DST, NONE = np.array([0, 1, 2, 1]), np.array([2, 2, 0, 0], "int32"), np.zeros(0, "int64")
MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
ROW, COLPTR = np.array([3, 1, 0, 2, 0, 1]), np.array([0, 2, 5, 5, 6])


def reduced(rows, groups, count, reduction):
    result = np.zeros((count, *rows.shape[1:]), rows.dtype)
    for group in np.unique(groups):
        result[group] = getattr(np, reduction)(rows[groups == group], 0)
    return result


def segment_case(reduction, dtypes=DTYPES):
    return OpCase(
        getattr(geometric, f"segment_{reduction}"),
        lambda data, ids: reduced(data, ids, ids.max(initial=-1) + 1, reduction),
        dtypes,
        lambda draw: [Sample(draw(4, 2), np.array([0, 0, 0, 2])), Sample(draw(0, 2), NONE)],
    )


def combined(x, y, message_op):
    return MESSAGES[message_op](x, y.reshape(len(y), -1))


def send_u_recv(x, src, dst, reduce_op="sum", out_size=None):
    return reduced(x[src], dst, int(out_size or len(x)), reduce_op)


def send_ue_recv(x, y, src, dst, message_op, reduce_op):
    return reduced(combined(x[src], y, message_op), dst, len(x), reduce_op)


def reindex_graph(x, neighbors, count):
    nodes = list(dict.fromkeys([*x, *neighbors]))
    targets = np.resize(np.arange(len(x)), len(count)).repeat(count)
    return np.array([nodes.index(each) for each in neighbors], "int64"), targets, np.array(nodes)


def all_neighbors(row, colptr, nodes, sample_size, eids, return_eids):
    edges = np.concatenate([np.arange(colptr[n], colptr[n + 1]) for n in nodes])
    return row[edges], np.diff(colptr)[nodes].astype("int32"), eids[edges]


def two_hops(row, colptr, nodes, sample_sizes):
    first = all_neighbors(row, colptr, nodes, -1, row, False)[0]
    visited = np.concatenate([nodes, np.setdiff1d(first, nodes)])
    sources, targets, found = reindex_graph(
        visited, *all_neighbors(row, colptr, visited, -1, row, False)[:2]
    )
    return sources[:, None], targets[:, None], found, np.arange(len(nodes))


CASES = [
    segment_case("sum"),
    segment_case("mean", (*DTYPES, "int32")),
    segment_case("max"),
    segment_case("min"),
    OpCase(reduce_groups, reduced, DTYPES, lambda draw: [Sample(draw(4, 2), SRC, 4, "sum")]),
    OpCase(
        geometric.send_u_recv,
        send_u_recv,
        DTYPES,
        lambda draw: [
            Sample(draw(3, 2), SRC, DST),
            Sample(draw(3, 2), SRC, DST, "max", np.array(4)),
            Sample(draw(3, 2), NONE, NONE, "mean"),
        ],
    ),
    OpCase(
        geometric.send_ue_recv,
        send_ue_recv,
        DTYPES,
        lambda draw: [
            Sample(draw(3, 2), draw(4), SRC, DST, "mul", "sum"),
            Sample(draw(3, 2), draw(4, 2, nonzero=True), SRC, DST, "div", "sum"),
        ],
    ),
    OpCase(
        geometric.send_uv,
        lambda x, y, src, dst, message_op: combined(x[src], y[dst], message_op),
        DTYPES,
        lambda draw: [Sample(draw(3, 2), draw(3), SRC, DST, each) for each in ("add", "sub")],
    ),
    OpCase(
        geometric.reindex_graph,
        reindex_graph,
        IDS,
        lambda draw: [
            Sample(np.array([9, 1]), ROW, np.array([2, 4], "int32")),
            Sample(np.array([9, 1]), NONE, np.array([0, 0], "int32")),
        ],
        order=0,
    ),
    OpCase(
        geometric.reindex_heter_graph,
        lambda x, *lists: reindex_graph(x, *map(np.concatenate, lists)),
        IDS,
        lambda draw: [Sample(np.array([9, 1]), [ROW, SRC], [np.array([2, 4]), np.array([4, 0])])],
        order=0,
    ),
    OpCase(
        geometric.sample_neighbors,
        all_neighbors,
        IDS,
        lambda draw: [Sample(ROW, COLPTR, SRC, size, ROW + 10, True) for size in (-1, 3)],
        order=0,
    ),
    OpCase(
        geometric.weighted_sample_neighbors,
        lambda row, colptr, weights, *others: all_neighbors(row, colptr, *others),
        ("float32",),
        lambda draw: [Sample(ROW, COLPTR, draw(6, low=1), SRC, 3, ROW + 10, True)],
        order=0,
    ),
    OpCase(
        incubate.graph_khop_sampler,
        two_hops,
        IDS,
        lambda draw: [Sample(ROW, COLPTR, np.array([3, 2]), [-1, -1])],
        order=0,
    ),
    OpCase(ensured, lambda x, *_: x, DTYPES, lambda draw: [Sample(draw(4), SRC >= 0, "a rule")]),
]
