"""Functions of a float32 matrix with three columns, whose Python depends on its rows or values."""

import itertools
import math
from dataclasses import dataclass

import oars
from oars import nn

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def branches(x):
    if x.sum() > 3:
        y, k = x * 2, 1
    elif x.shape[0] == 1:
        y, k = x - 1, 2.5
    else:
        y, k = x[1:], x.shape[0]
    return y * k


@program
def one_arm(x):
    large = x.mean() > 0
    if large:
        kept = x + 1
    return kept if large else x


@program
def early_returns(x):
    if x.shape[0] > 3:
        x = None
        return oars.ones([1]), 1
    for n in range(x.shape[0]):
        if x[n, 0] < 0:
            return x[n], n
    return x[0] * 2, x.shape[0]


@program
def counting(x):
    n, total = 0, 0
    while n < len(x):
        n += 1
        if n == 2:
            continue
        if n > 4:
            break
        total += x[n - 1] * n
    else:
        total = total - 1
    return total


@program
def endless(x):
    x = x.abs() + 0.1
    while True:
        x = x * 2
        if x.sum() > 50:
            return x


@program
def nested_loops(x):
    total = oars.zeros([])
    for i, row in enumerate(x):
        for j in range(i, -1, -2):
            if row[0] > x[j, 1]:
                break
            total = total + row.sum() * j
    return total


@program
def zipped(x):
    total = 0.0
    for a, b, n in zip(x, reversed(x[1:]), range(3)):
        total += float((a * b).sum()) + n
    return x + total


@program
def plain_loops_left_early(x):
    for scale in (2, 3, 4):
        x = x * scale
        if x.max() > 4:
            break
    for _ in range(500):
        x = x / 2
        if x.abs().max() < 0.1:
            break
    for n in itertools.count(3, 2):
        if n > x.shape[0]:
            break
    for m in range(12):
        x = x + {f"{k}": k for k in range(12)}[f"{m}"]
        if x.max() > 9:
            break
    return x * n


@program
def logic(x):
    n = x.shape[0]
    fits = n > 2 and x[2, 0] > 0
    if not fits or 1 < n <= 3 or n in (5, 7):
        x = x + 1
    if x.shape == [1, 3] or x.shape[:1] != x[:2].shape[:1]:
        x = x * 3
    if all(size > 1 for size in x.shape) and any(row[0] > 1 for row in x):
        x = -x
    return x * (n - 1 or 7), not x.sum()


@program
def numbers(x):
    n = len(x)
    half, peak = int(n / 2), x.max().item()
    assert isinstance(n, int)
    wide = max(n, 3) + min([n, 2]) + math.ceil(n / 2) + round(math.sqrt(n)) + int(x[0, 0] * 3)
    return x[:half] * wide + peak * bool(n - 1) + max(x[0, 0], x[0, 1]) + x[0].tolist()[2]


@program
def growing(x):
    rows, sizes = [], [0]
    for row in x:
        if row[0] > -1:
            rows.append(row * len(rows))
        sizes += [sizes[-1] + 2]
    rows.append(x[0])
    return oars.stack(rows, 1), oars.concat(rows), oars.to_tensor(sizes), sum(rows)


@program
def comprehensions(x):
    chosen = [x[n] * n for n in range(len(x)) if n != 1 if x[n].sum() > -9 or n == 0]
    twice = [row * k for k in (1, 2) for row in x]
    plain = [a + b for a in range(3) if a for b in range(a) if b != 1]
    return oars.stack(chosen), oars.stack(twice), oars.to_tensor(plain)


@program
def ragged(x):
    parts = [x]
    for n in range(x.shape[0]):
        parts.append(x[:n] + n)
    last = parts.pop()
    columns = [each.T for each in parts]
    return last, oars.concat(parts), oars.concat(columns, axis=1), parts[len(parts) // 2]


@program
def stack_of_rows(x):
    pending, total = [x[0]], x[0]

    def push(items, row):
        if row.sum() > 0:
            items.append(row)

    for row in x:
        push(pending, row)
    pending[0] = total * 2
    tail = oars.stack(pending[-2:])
    while pending:
        total = total * 0.5 + pending.pop()
    return total, tail


@program
def lists_by_a_tensor(x):
    options = [x, x * 2, x[:1]]
    chosen = x[0].argmax()
    options[chosen] = options[chosen] + 1
    return options[0], options[chosen - 1] * (4, 5, 6)[chosen]


@program
def tensor_arrays(x):
    array, i = oars.tensor.create_array("float32"), oars.zeros([1], "int64")
    while i < x.shape[0]:
        oars.tensor.array_write(x[: i + 1], i, array)
        i = i + 1
    return oars.tensor.array_read(array, i - 1), oars.concat(array) * oars.tensor.array_length(
        array
    )


@program
def arrays_in_while_loop(x):
    def body(i, array):
        return i + 1, oars.tensor.array_write(x[i].sum() * x[: i + 1], i, array)

    start = [oars.to_tensor(0), oars.tensor.create_array("float32")]
    return oars.concat(oars.static.nn.while_loop(lambda i, _: i < len(x), body, start)[1])


@program
def splitting(x):
    sizes = [int(row[0] > 0) + 1 for row in x.unbind()]
    pieces = oars.ones([2, sum(sizes)]).cumsum(1).split(sizes, axis=1)
    return oars.add_n([each.sum() for each in pieces]) * max(sizes), min(map(int, x.shape))


@program
def writes(x):
    out = oars.zeros_like(x)
    first = out[0]
    for n in range(x.shape[0]):
        out[n] = x[n] + first
        if x[n, 0] > 0:
            out[n][1] = 5
            first.add_(x[n])
    return out, first


@program
def growing_tensor(x):
    tokens = x[:1]
    while tokens.shape[0] < x.shape[0] + 2:
        tokens = oars.concat([tokens, tokens[-1:] * tokens.shape[0]])
    return tokens


@dataclass
class Pair:
    left: object
    right: object


@program
def structures(x):
    state = {"sum": x[0], "count": 0}
    for row in x:
        state["sum"] = state["sum"] + row
        state["count"] += 1
    pair = Pair(x, [1, x]) if x.sum() > 0 else Pair(-x, [2, x * 2])
    return state["sum"] / state["count"], pair.left * pair.right[0] + pair.right[1]


@program
def closures(x):
    total = x[0]

    def add(row):
        nonlocal total
        total = total + row

    for row in x:
        with oars.no_grad():
            try:
                if row[1] > 0:
                    continue
                add(row)
            finally:
                total = total * 2
    return total


@program
def raising(x):
    if x.shape[0] > 100:
        raise ValueError(f"too many rows: {x.shape[0]}")
    assert x.abs().max() < 100, "too large"
    return x


@oars.no_grad()
def _flipped(x):
    return -x if x.sum() > 0 else x


@program
def decorated_callee(x):
    return _flipped(x)


class Gate(nn.Layer):
    @oars.no_grad()
    def forward(self, x):
        self.__last = x
        if x.mean() > 0:
            self.__last = x * 2
        return self.__last


class Doubled(Gate):
    def forward(self, x):
        self.steps = 0
        for _ in range(x.shape[0]):
            x = super().forward(x)
            self.steps += 1
        return x * self.steps


NETWORK = nn.Sequential(nn.Tanh(), Doubled())
NETWORK[0].register_forward_post_hook(lambda _, __, y: y if y.max() > 0.5 else -y)


@program
def layers(x):
    return NETWORK(x)
