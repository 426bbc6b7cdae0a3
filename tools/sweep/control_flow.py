"""Programs for `jit.save`, in Paddle 2 and 3. Their parameters are inputs that record.py names."""

import paddle


def branches(x, f):
    if x.mean() > 0:
        y = x * 2
        if f > 1.5:
            y = y + 1
    else:
        y = x - f
    return y


def branches_of_other_shapes(x):
    return x[:, :1] if x[0, 0, 0] > 0 else paddle.concat([x, x], 1)


def branch_on_a_size(x):
    if paddle.shape(x)[0] > 2:
        return x.sum(0)
    return x[0]


def loop_on_values(x):
    count = paddle.zeros([1], "int64")
    while x.abs().max() > 0.1:
        x, count = x / 2, count + 1
    return x, count


def loop_that_never_turns(x, n):
    while n > 5:
        x, n = x + 1, n - 1
    return x


def loop_with_jumps(x, n):
    for step in range(n + 4):
        if step == 1:
            continue
        x = x * 1.5
        if x.max() > 5:
            break
    return x


def nested_loops(x, n):
    total = paddle.zeros([4])
    for a in range(paddle.shape(x)[0]):
        for b in range(n):
            total = total + x[a, b]
    return total


def decoder(m, sq):
    steps = paddle.zeros([paddle.shape(m)[0], 40, 4])
    for step in range(paddle.to_tensor(40)):
        m = paddle.tanh(m @ sq * 0.3 + 0.1)
        steps[:, step, :] = m
    return steps


def growing_tensor(m, n):
    for _ in range(n):
        m = paddle.concat([m, m[-1:] * 2])
    return m


def stacked_list(x):
    rows = []
    for row in range(paddle.shape(x)[0]):
        rows.append(x[row] * 2)
    return paddle.stack(rows, 1), rows[-1], rows[0]


def ragged_list(x, n):
    parts = []
    for size in range(n + 1):
        parts.append(x[:, : size + 1])
    return paddle.concat(parts, 1), parts[1], paddle.tensor.array_length(parts)


def list_in_a_branch(x):
    kept = []
    for row in range(paddle.shape(x)[0]):
        kept.append(x[row])
        if x[row].sum() > 0:
            kept.append(-x[row, :1])
    return paddle.concat(kept)


def popped_list(x):
    rows = []
    for row in range(paddle.shape(x)[0]):
        rows.append(x[row])
    last = rows.pop()
    return paddle.concat(rows), last


def assertion(x):
    assert x.max() < 9
    return x + 1


def variable_of_one_branch(x, n):
    for step in range(n + 1):
        if step == 0:
            last = x[0]
        x = x + last
    return x


def empty_selection(x):
    rows = paddle.nonzero(x[:, 0, 0] > 9)
    if paddle.shape(rows)[0] == 0:
        found = paddle.zeros([0, 3, 4])
    else:
        found = paddle.gather(x, rows.flatten())
    return paddle.concat([found, x])


def loop_over_a_tensor(x):
    best = x[0]
    for number, row in enumerate(x):
        best = paddle.maximum(best, row * number.astype("float32"))
    return best
