import numpy as np
import pytest

import oars
from _oars.engine.runtime.trees import leaves
from _oars.ops.nn import recurrence
from oars import nn


def assert_same(got, want):
    for a, b in zip(leaves(got), leaves(want), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-6)


def test_state_dict_has_both_of_paddles_names():
    state = nn.GRU(2, 3, 2, "bidirect").state_dict()
    assert len(state) == 32
    assert state["weight_ih_l1_reverse"] is state["1.cell_bw.weight_ih"]
    assert state["weight_ih_l1_reverse"].shape == [9, 6]


@pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.LSTM, nn.GRU])
def test_padding_changes_nothing(kind):
    net, x = kind(2, 3, 2, "bidirect"), oars.randn([2, 5, 2])
    x[1, 3:] = oars.nan
    outputs, states = net(x, sequence_length=oars.to_tensor([5, 3]))
    alone, ends = net(x[1:, :3])
    assert_same([outputs[1:, :3], [each[:, 1:] for each in leaves(states)]], [alone, ends])
    assert not outputs[1, 3:].any()


def test_a_sequence_can_be_run_in_pieces():
    net, x = nn.LSTM(2, 4, 2, time_major=True, proj_size=3), oars.randn([6, 2, 2])
    first, states = net(x[:2])
    rest, states = net(x[2:], states)
    assert_same([oars.concat([first, rest]), states], net(x))


def test_a_cell_of_the_users_runs_step_by_step():
    class Wrapped(nn.RNNCellBase):
        state_shape = ([3], [3])

        def forward(self, inputs, states, gain):
            return cell(inputs["x"] * gain, states)

    cell, x, lengths = nn.LSTMCell(2, 3), oars.randn([2, 5, 2]), oars.to_tensor([2, 5])
    got = nn.RNN(Wrapped(), True)({"x": x}, sequence_length=lengths, gain=2)
    assert_same(got, nn.RNN(cell, True)(x * 2, sequence_length=lengths))


def test_a_program_takes_any_batch_and_length():
    net, x, lengths = nn.LSTM(2, 3, 2, "bidirect"), oars.randn([2, 4, 2]), np.array([4, 1])
    want = net(x, None, oars.to_tensor(lengths))
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        inputs = oars.static.data("x", [-1, -1, 2]), None, oars.static.data("n", [-1], "int64")
        fetched = leaves(net(*inputs))
    assert list(fetched[0].shape) == [-1, -1, 6]
    assert_same(oars.static.Executor().run(program, {"x": x.numpy(), "n": lengths}, fetched), want)


def test_dropout_acts_between_layers_while_training():
    x, deep, shallow = oars.ones([2, 3, 2]), *(nn.GRU(2, 8, n, dropout=0.5) for n in (2, 1))
    assert not deep(x)[0].equal_all(deep(x)[0])
    assert deep.eval()(x)[0].equal_all(deep(x)[0]) and shallow(x)[0].equal_all(shallow(x)[0])


def test_errors():
    with pytest.raises(ValueError, match="expected 2 input features, got 5"):
        nn.GRU(2, 3)(oars.ones([1, 1, 5]))
    with pytest.raises(ValueError, match="states of 2 cells"):
        nn.GRU(2, 3, 2)(oars.ones([1, 1, 2]), oars.zeros([1, 1, 3]))
    with pytest.raises(ValueError, match="got 'backward'"):
        nn.LSTM(2, 3, direction="backward")


def test_a_beam_search_finds_what_a_greedy_one_misses():
    # From the start, 0, token 1 is likelier than 2, but only 2 is sure to end, with 3.
    chain = oars.to_tensor([[0, 0.6, 0.4, 0], [0, 0.3, 0.3, 0.4], [0, 0, 0, 1], [1, 0, 0, 0]])
    search = nn.BeamSearchDecoder(lambda token, s: ((chain[token] + 1e-9).log(), s), 0, 3, 2)
    ids, states, lengths = nn.dynamic_decode(search, oars.zeros([1, 1]), return_length=True)
    assert ids[0].T.tolist() == [[2, 3], [1, 3]] and lengths.tolist() == [[2, 2]]
    assert_same(states.log_probs.exp(), np.array([[0.4, 0.24]]))


def test_finished_rows_can_keep_their_states():
    class Countdown(nn.decode.Decoder):
        def initialize(self, inits):
            return None, inits, inits <= 0

        def step(self, time, inputs, states):
            return states, states - 1, None, states <= 1

    _, states, lengths = nn.dynamic_decode(
        Countdown(), oars.to_tensor([1, 3]), impute_finished=True, return_length=True
    )
    assert (states.tolist(), lengths.tolist()) == ([0, 0], [1, 3])


def test_a_traced_network_has_the_same_gradients():
    net, x, lengths = nn.LSTM(2, 16), oars.randn([8, 5, 2]), oars.arange(8)

    def loss(x):
        return net(x, None, lengths)[0].square().mean()

    traced = oars.jit.to_static(loss, full_graph=True)
    with oars.testing.jit("0"):
        want = oars.grad(loss(x), net.parameters())
    assert_same(oars.grad(loss(x), net.parameters()), want)
    assert_same(oars.grad(traced(x), net.parameters()), want)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_new_sizes_reuse_the_scan(kind, monkeypatch):
    oars.set_default_dtype("float64")
    net, traces = kind(2, 3, direction="bidirect"), []
    compiled = oars.jit.to_static(lambda x, lengths: net(x, None, lengths)[0])
    tracer = recurrence.trace_subgraphs
    monkeypatch.setattr(recurrence, "trace_subgraphs", lambda *a: traces.append(a) or tracer(*a))

    def check(batch, length):
        x, lengths = oars.randn([batch, length, 2]), oars.arange(batch)
        ours, theirs = compiled(x, lengths).scale_(2), net(x, None, lengths)[0].scale_(2)
        assert_same(*([y, *oars.grad(y.square().sum(), net.parameters())] for y in (ours, theirs)))

    for sizes in [(4, 5), (4, 7), (6, 7), (5, 9)]:
        check(*sizes)
    traces.clear()
    for length in (11, 40, 13):
        check(5, length)
    assert not traces


class Decaying(nn.RNNCellBase):
    state_shape = (3,)

    def __init__(self):
        super().__init__()
        self.linear, self.calls = nn.Linear(5, 3), 0

    def forward(self, inputs, states):
        self.calls += 1
        new = self.linear(oars.concat([inputs, states], -1)).tanh() + states / 2
        return {"doubled": new * 2, "old": states}, new


def test_a_compiled_cell_of_the_users_runs_its_python_for_each_step():
    net = oars.jit.to_static(nn.RNN(cell := Decaying()))
    for length in (3, 3, 4):
        net(oars.ones([2, length, 2]))
    assert cell.calls == 10


@pytest.mark.parametrize("reverse", [False, True])
def test_a_cell_of_the_users_takes_an_unknown_length(reverse, tmp_path):
    def results(x, lengths):
        outputs, last = net(x, None, lengths)
        return [outputs["doubled"], outputs["old"], last]

    net, static = nn.RNN(Decaying(), reverse), oars.static
    specs = [static.InputSpec([None, None, 2], name="x"), static.InputSpec([None], "int64", "n")]
    oars.jit.save(oars.jit.to_static(results, specs), str(tmp_path / "model"))
    loaded, cases = oars.jit.load(str(tmp_path / "model")), []
    for length in (1, 6):
        x, lengths = oars.randn([3, length, 2]), oars.to_tensor([1, length, length // 2])
        want = results(x, lengths)
        assert_same(loaded(x, lengths), want)
        grads = oars.grad(want[0].mean(), net.parameters())
        cases.append(({"x": x.numpy(), "n": lengths.numpy()}, [*want, *grads]))
    oars.enable_static()
    with static.program_guard(static.Program()):
        got = results(*[static.data(each.name, each.shape, each.dtype) for each in specs])
        got += static.gradients(got[0].mean(), net.parameters())
        for feed, want in cases:
            assert_same(static.Executor().run(feed=feed, fetch_list=got), want)
