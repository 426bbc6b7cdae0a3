"""Programs with Paddle 1's control flow. Their parameters are inputs that record.py names."""

from paddle.fluid import layers


def branches(x, f):
    return layers.cond(layers.mean(x) + 1.5 > f, lambda: x[:, :1] * 2, lambda: x - 1)


def switch(f):
    result = layers.fill_constant([1], "float32", 0)
    with layers.Switch() as cases:
        with cases.case(f > f * 0 + 1.5):
            layers.assign(f * 2, result)
        with cases.default():
            layers.assign(f - 7, result)
    return result


def loop_with_an_array(m, n):
    step = layers.zeros([1], "int64")
    array, is_due = layers.array_write(m, step), layers.less_than(step, n)
    with layers.While(is_due).block():
        last = layers.array_read(array, step)
        layers.array_write(layers.concat([last, m * 2], 1), layers.increment(step), array)
        layers.less_than(step, n, cond=is_due)
    return layers.tensor_array_to_tensor(array, 1), layers.array_length(array)


def static_rnn(x, m):
    rnn, steps = layers.StaticRNN(), layers.transpose(x, [1, 0, 2])
    with rnn.step():
        row, state = rnn.step_input(steps), rnn.memory(init=m)
        new = layers.fc([row, state], 4, act="tanh")
        rnn.update_memory(state, new)
        rnn.step_output(new)
    return rnn()


def dynamic_rnn(s, t, m):
    rnn = layers.DynamicRNN()
    with rnn.block():
        row, context = rnn.step_input(s), rnn.static_input(t)
        state, blank = rnn.memory(init=m, need_reorder=True), rnn.memory(shape=[4], value=0.5)
        seen = layers.sequence_pool(context * layers.sequence_expand(state, context), "sum")
        new = layers.fc([row, state, seen, blank], 4, act="tanh")
        rnn.update_memory(state, new)
        rnn.update_memory(blank, blank * 2)
        rnn.output(new)
    return rnn(), layers.sequence_last_step(rnn())
