import itertools

import numpy as np

import oars
from tests.ops.table import OpCase, Sample


def best_of_all_paths(potentials, transitions, lengths, has_ends):
    def score(row, path):
        ends = transitions[-1, path[0]] + transitions[-2, path[-1]]
        steps = sum(transitions[pair] for pair in itertools.pairwise(path))
        return row[range(len(path)), path].sum() + steps + ends * has_ends

    scores, paths = np.zeros(len(lengths)), np.zeros((len(lengths), max(lengths)), np.int64)
    for n, (row, length) in enumerate(zip(potentials, lengths)):
        every = itertools.product(range(len(transitions)), repeat=length)
        scores[n], paths[n, :length] = max((score(row, path), path) for path in every)
    return scores, paths


def chains(draw):
    return [Sample(draw(2, 4, 3), draw(3, 3), np.int64([3, 1]), ends) for ends in (True, False)]


CASES = [
    OpCase(oars.text.viterbi_decode, best_of_all_paths, ("float32", "float64"), chains, order=0)
]
