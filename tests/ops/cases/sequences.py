import numpy as np
from oars.nn import functional as F
from scipy.special import expit, softmax

from _oars.ops.nn.attention import attention, attention_weights
from _oars.ops.nn.recurrence import recurrence, two_way_recurrence
from tests.ops.table import FLOATS, OpCase, Sample


def cell(mode, given, recalled, h, c=None):
    if mode == "LSTM":
        i, f, g, o = np.split(given + recalled, 4)
        c = expit(f) * c + expit(i) * np.tanh(g)
        return [expit(o) * np.tanh(c), c]
    if mode == "GRU":
        r, z, _ = np.split(expit(given + recalled), 3)
        return [z * h + (1 - z) * np.tanh(given[-len(h) :] + r * recalled[-len(h) :])]
    return [np.tanh(given + recalled)]


def recurring(x, states, weights, mode, lengths=None, reverse=False):
    wi, wh, bi, bh, *projection = weights
    outputs, states = np.zeros(x.shape[:2] + states[0].shape[1:]), [s.copy() for s in states]
    for row in range(x.shape[1]):
        for t in sorted(range(len(x)), reverse=reverse):
            old = [each[row] for each in states]
            new = cell(mode, wi @ x[t, row] + bi, wh @ old[0] + bh, *old)
            new[0] = new[0] @ projection[0] if projection else new[0]
            if lengths is None or t < lengths[row]:
                outputs[t, row] = new[0]
                for state, value in zip(states, new):
                    state[row] = value
    return outputs, *states


def recurrences(draw):
    def sample(mode, gates, steps, projected=False, **options):
        def small(*shape):
            return draw(*shape, low=-1, high=1)

        rows, width = 2 * gates, 1 if projected else 2
        weights = [small(rows, 1), small(rows, width), small(rows), small(rows)]
        states = [small(2, width), small(2, 2)][: 1 + (mode == "LSTM")]
        weights += [small(2, 1)] * projected
        return Sample(small(steps, 2, 1), states, weights, mode, **options)

    yield sample("LSTM", 4, 2, projected=True)
    yield sample("GRU", 3, 5, lengths=np.array([5, 2]), reverse=True)
    yield sample("RNN_TANH", 1, 2, lengths=np.array([0, 1]))
    yield sample("LSTM", 4, 0)


def recurring_both_ways(x, states, weights, mode, lengths=None):
    (forth, *first), (back, *second) = (
        recurring(x, states[n], weights[n], mode, lengths, bool(n)) for n in range(2)
    )
    return np.concatenate([forth, back], -1), *first, *second


def two_way_recurrences(draw):
    weights = [[draw(*shape, low=-1, high=1) for shape in [(3, 1), (3, 1), [3], [3]]] for _ in "fb"]
    yield Sample(draw(2, 2, 1), [[draw(2, 1)], [draw(2, 1)]], weights, "GRU", np.array([1, 2]))


def attending(query, key, value, attn_mask=0.0, is_causal=False, scale=None):
    key, value = (x.repeat(query.shape[-2] // x.shape[-2], -2) for x in (key, value))
    scores = np.einsum("...qhd,...khd->...hqk", query, key) * (scale or query.shape[-1] ** -0.5)
    is_bool = np.asarray(attn_mask).dtype == bool
    scores = np.where(attn_mask, scores, -np.inf) if is_bool else scores + attn_mask
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:]), scores, -np.inf)
    return np.einsum("...hqk,...khd->...qhd", np.nan_to_num(softmax(scores, -1)), value)


def attentions(draw):
    yield Sample(draw(1, 2, 1, 2), draw(1, 3, 1, 2), draw(1, 3, 1, 1), is_causal=True)
    yield Sample(draw(2, 4, 1), draw(3, 2, 1), draw(3, 2, 2), draw(2, 3), scale=0.3)
    yield Sample(draw(1, 2, 2, 2), draw(1, 2, 2, 2), draw(1, 2, 2, 2), np.tri(2, k=-1, dtype=bool))
    yield Sample(draw(0, 2, 1, 2), draw(0, 3, 1, 2), draw(0, 3, 1, 2))


def traced_back(ids, parents):
    result = np.zeros_like(ids)
    for row, last in np.ndindex(ids.shape[1:]):
        beam = last
        for t in reversed(range(len(ids))):
            result[t, row, last], beam = ids[t, row, beam], parents[t, row, beam]
    return result


CASES = [
    OpCase(recurrence, recurring, FLOATS, recurrences),
    OpCase(two_way_recurrence, recurring_both_ways, FLOATS, two_way_recurrences, order=1),
    OpCase(F.scaled_dot_product_attention, attending, FLOATS, attentions),
    OpCase(
        attention,
        lambda *xs, **options: attending(*(x.swapaxes(-2, -3) for x in xs), **options),
        ("float32", "float64"),
        lambda draw: [Sample(draw(1, 2, 8, 2), draw(1, 1, 2, 2), draw(1, 1, 2, 3), is_causal=True)],
    ),
    OpCase(
        attention_weights,
        lambda x: softmax(x, -1) if x.size else x,
        ("float32", "float64"),
        lambda draw: [Sample(draw(2, 3)), Sample(draw(2, 0))],
    ),
    OpCase(
        F.gather_tree,
        traced_back,
        ("int32", "int64"),
        lambda draw: [Sample(draw(t, 2, 3), draw(t, 2, 3, low=0, high=2)) for t in (4, 1, 0)],
        order=0,
    ),
]
