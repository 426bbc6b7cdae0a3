"""What the default mode puts off, and when it stops doing so."""

import gc
import queue
import threading
import weakref

import numpy as np
import pytest
from oars.jit import explain, to_static

import oars
from _oars.engine.runtime import plan


def test_a_size_that_changes_is_planned_once_forward_and_backward(monkeypatch):
    layer = oars.nn.TransformerEncoderLayer(32, 2, 64, dropout=0)
    compiled, simplified, simplify = to_static(lambda x, k: layer(x) * k), [], plan.simplify
    for length in (20, 21, 22, 23, 25):
        x = oars.randn([3, length, 32], requires_grad=True)
        want = oars.grad(layer(x).sin() * length / 8, x)[0]
        with monkeypatch.context() as patch:
            patch.setattr(plan, "simplify", lambda *a: simplified.append(length) or simplify(*a))  # noqa: B023
            y = compiled(x, length / 8)
            got = oars.grad(y, x, oars.to_tensor(np.cos(y.numpy() * 8 / length)))[0]
        np.testing.assert_allclose(got, want, atol=2e-4)
    assert simplified == [20, 20, 21, 21]


def test_batch_norm_and_dropout_stay_in_one_stretch():
    layers = oars.nn.Linear(2, 2), oars.nn.BatchNorm1D(2), oars.nn.Dropout(), oars.nn.Linear(2, 2)
    assert len(explain(oars.nn.Sequential(*layers), oars.randn([4, 2])).stretches) == 1


def test_a_write_is_seen_through_every_tensor_that_shows_the_memory():
    total = oars.zeros([1])
    twin = total.detach()
    assert to_static(lambda x: (total.add_(x), twin.item())[1])(oars.ones([1])) == 1


def test_an_input_is_read_as_it_was_when_the_op_took_it():
    array = np.ones(2, "float32")

    @to_static
    def doubled(x, y, shared):
        results = x * 2, y * 2, shared * 2
        x.set_value(oars.zeros([2]))
        y.data = oars.zeros([2])
        array[:] = 0
        return results

    results = doubled(oars.ones([2]), oars.ones([2]), oars.from_dlpack(array))
    assert [each.tolist() for each in results] == [[2, 2]] * 3


def test_another_thread_may_read_a_result_or_write_to_an_input():
    asked, answered, x = queue.Queue(), queue.Queue(), oars.ones([1])

    def serve():
        answered.put(asked.get().item())
        asked.get().set_value(oars.zeros([1]))
        answered.put(None)

    @to_static
    def function(x):
        asked.put(x * 2)
        first, later = answered.get(), x * 3
        asked.put(x)
        answered.get()
        return first, later, x + 1

    (thread := threading.Thread(target=serve)).start()
    first, later, last = function(x)
    thread.join()
    assert (first, later.item(), last.item()) == (2, 3, 1)


def test_what_was_computed_before_an_error_is_kept():
    kept = []

    @to_static
    def failing(x):
        kept.append(x * 2)
        raise KeyError

    with pytest.raises(KeyError):
        failing(oars.ones([1]))
    assert type(kept[0]) is oars.Tensor and kept[0].item() == 2


def test_an_error_in_the_data_comes_at_its_line():
    @to_static
    def factor(a):
        try:
            return oars.linalg.cholesky(a * 1)
        except ValueError:
            return -a

    assert factor(-oars.eye(1)).item() == 1


def test_results_that_are_independent_each_have_a_backward_pass():
    x, y = (oars.to_tensor(3.0, stop_gradient=False) for _ in range(2))
    for result in to_static(lambda x, y: (x * x, y * y))(x, y):
        result.backward()
    assert (x.grad.item(), y.grad.item()) == (6, 6)


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_plan_keeps_no_model_alive(full_graph):
    class Net(oars.nn.Layer):
        def __init__(self):
            super().__init__()
            self.inner = oars.nn.Linear(4, 4)

        @to_static(full_graph=full_graph)
        def forward(self, x):
            return self.inner(x)

    (net := Net())(oars.ones([1, 4]))
    links = weakref.ref(net), weakref.ref(net.inner.weight)
    del net
    gc.collect()
    assert [link() for link in links] == [None, None]


def test_explain_says_why_a_stretch_ended_and_why_it_recorded_again():
    @to_static
    def rectified(x):
        return x * 2 if x.sum() > 0 else -x

    rectified(oars.ones([2]))
    report = explain(rectified, oars.ones([3]))
    line = f"test_recording.py:{rectified.dygraph_function.__code__.co_firstlineno + 2}"
    assert [part.ended_because.endswith(line) for part in report.stretches] == [True, False]
    assert "an input is float32[3]" in report.recorded_because[0]


def test_full_graph_skips_the_python_for_sizes_that_lead_it_the_same_way(capsys):
    scales = {3: 1, 4: 1, 5: 1, 6: 1, 7: 1, 20: 2, 21: 3, 22: 4}

    def function(x):
        print("ran")
        rows, columns = x.shape
        y = (x * 2)[1:]
        y = y.reshape([y.shape[0] * 2, columns // 2]) / rows
        return y * scales[rows] if rows > 10 else y.squeeze(), np.prod(x.shape[1:]).item()

    compiled, runs = to_static(function, full_graph=True), []
    for rows in (3, 4, 5, 6, 20, 21, 7, 22):
        x = oars.rand([rows, 4])
        want, count = function(x)
        capsys.readouterr()
        got, found = compiled(x)
        runs += [rows] * bool(capsys.readouterr().out)
        assert (got == want).all() and (type(found), found) == (int, count)
    assert runs == [3, 4, 20, 21, 22]


def test_full_graph_tells_an_argument_from_the_same_tensor_reached_by_name():
    weight = oars.full([1], 2)
    scaled = to_static(lambda x: x * weight, full_graph=True)
    assert [scaled(x).item() for x in (weight, oars.ones([1]))] == [4, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a, b: x.transpose(a, b),
        lambda x, a, b: x.moveaxis(a, b),
        lambda x, a, b: x.rot90(1, [a, b]),
        lambda x, a, b: oars.slice(x, [a, b], [1, 0], [3, 1]),
        lambda x, a, b: oars.tensordot(x, x, [[a, b], [a, b]]),
        lambda x, a, b: x.flip([a, b]).sum([a, b]),
    ],
)
def test_axes_may_differ_from_call_to_call(function):
    compiled, x = to_static(function), oars.arange(120.0).reshape([2, 3, 4, 5])
    for axes in [(1, 2), (2, 3), (3, 2), (-1, -2), (0, 3), (-2, 1)]:
        assert compiled(x, *axes).tolist() == function(x, *axes).tolist()
