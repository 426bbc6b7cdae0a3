import numpy as np
from oars.nn import functional as F

from tests.ops.table import FLOATS, OpCase, Sample

ROUTES = np.int32([[2, 0], [-1, -1], [-1, 2]])
ROW_MAP = np.int32([[0, -1, 2], [-1, -1, -1], [-1, -1, 3]])


def permuted(x, scale, routes, chances, experts, counts, alignment, return_expert_indices=False):
    rows, row_map = [], np.full((len(x), experts), -1, np.int32)
    for expert in range(experts):
        for token, choice in np.argwhere(routes == expert):
            row_map[token, expert] = len(rows)
            rows.append((x[token], chances[token, choice], scale[token], np.int32(expert)))
        rows += [(x[0] * 0, 0.0, scale[0] * 0, np.int32(-1))] * (-len(rows) % alignment)
    tokens, *others = map(np.array, zip(*rows))
    return (tokens, row_map, *others)[: 4 + return_expert_indices]


def to_permute(draw):
    for alignment, indices in ((2, True), (1, False)):
        tensors = draw(3, 2), draw(3, 1), ROUTES, draw(3, 2)
        yield Sample(*tensors, 3, [1, 0, 2], alignment, return_expert_indices=indices)


def unpermuted(rows, row_map, routes, chances, count, experts, using_weighted_combine=False):
    tokens, by_choice = np.zeros((count, rows.shape[1])), np.zeros(routes.shape)
    for token, choice in np.argwhere(routes >= 0):
        row = row_map[token, routes[token, choice]]
        tokens[token] += rows[row] * (chances[row] if using_weighted_combine else 1)
        by_choice[token, choice] = chances[row]
    return tokens, by_choice


def to_unpermute(draw):
    for weighted in (True, False):
        yield Sample(draw(4, 2), ROW_MAP, ROUTES, draw(4), 3, 3, using_weighted_combine=weighted)


CASES = [
    OpCase(F.moe_permute, permuted, FLOATS, to_permute),
    OpCase(F.moe_unpermute, unpermuted, FLOATS, to_unpermute),
]
