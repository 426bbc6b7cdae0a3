import numpy as np
import pytest
from oars.static.nn import cond, switch_case, while_loop

import oars
from oars import static

pytestmark = pytest.mark.usefixtures("program", "path")


def run(fetch, **feed):
    return [each.tolist() for each in static.Executor().run(feed=feed, fetch_list=fetch)]


def test_only_the_chosen_branch_runs():
    x = static.data("x", [], "int64")
    quotient, flag = cond(x != 0, lambda: (12 // x, 1), lambda: (x - 1, 0))
    assert [run([quotient * 2, flag], x=value) for value in (4, 0, 3)] == [[6, 1], [-2, 0], [8, 1]]


def test_gradients_through_a_branch_in_a_loop():
    x = static.data("x", [], "float64")
    x.stop_gradient = False

    def body(count, y):
        return count + 1, cond(count == 1, lambda: y + x, lambda: y * x)

    _, y = while_loop(lambda count, y: count < 3, body, [oars.zeros([], "int64"), x])
    assert run([y, *static.gradients(y, x)], x=2.0) == [12, 16]  # x^3 + x^2


def test_a_loop_variable_may_grow():
    (row,) = while_loop(
        lambda row: row.sum() < 7, lambda row: oars.concat([row, row]), [static.data("x", [1])]
    )
    assert row.shape == [-1]
    assert run(row, x=np.ones(1, "float32")) == [[1] * 8]


def test_switch_case_falls_to_the_highest_index():
    index = static.data("i", [], "int64")
    chosen = switch_case(index, {5: lambda: index * 10, 1: lambda: -index})
    assert [run(chosen, i=value) for value in (1, 5, 3)] == [[-1], [50], [30]]


def test_branches_must_agree():
    x = static.data("x", [])
    with pytest.raises(ValueError, match="different structures"):
        cond(x > 0, lambda: x, lambda: (x, x))
    with pytest.raises(ValueError, match="cannot be both"):
        cond(x > 0, lambda: x, lambda: x > 1)
    with pytest.raises(TypeError, match="bool Tensor"):
        cond(x, lambda: x, lambda: x)


def test_a_size_that_depends_on_data_splits_the_plan():
    x = static.data("x", [-1])
    shifted = x + 1
    total = (shifted[shifted > 0] * 2).sum() + shifted.sum()
    for values, wanted in [([1, -3, 2], 13), ([0, 0, 0], 9), ([-5], -4)]:
        assert run(total, x=np.array(values, "float32")) == [wanted]


def test_a_clone_grows_apart(program):
    y = static.data("x", []) + 1
    clone = program.clone(for_test=True)
    z = y * 2
    assert static.Executor().run(clone, {"x": 1.0}, [y]) == [2]
    with pytest.raises(ValueError, match="another Program"):
        static.Executor().run(clone, {"x": 1.0}, [z])


def test_a_plan_holds_branches_and_loops_with_their_gradients(program, path):
    x, limit = static.data("x", [2], "float64"), static.data("limit", [], "float64")
    x.stop_gradient = False

    def body(y):
        return cond(y.sum() < 4, lambda: y * 2, lambda: y * x)

    (y,) = while_loop(lambda y: y.sum() < limit, body, [x])
    (slope,) = static.gradients(y, x)
    fetches, given = [y, slope, *static.gradients(slope, x)], np.array([1.0, 2.0])
    assert run(fetches, x=given, limit=0.0) == [[1, 2], [1, 1], [0, 0]]
    assert run(fetches, x=given, limit=12.0) == [[2, 16], [6, 24], [12, 24]]  # 2 x^3
    (runner,) = program.runners._entries.values()
    assert [bool(each.plans) for each in runner._stretches] == [True]


def test_a_branch_that_does_not_run_may_be_wrong_for_the_shapes():
    x = static.data("x", [-1])
    y = cond(oars.numel(x) == 4 * x[0], lambda: x.reshape([2, 2]).sum(), lambda: x[-1])
    assert [run(y, x=np.ones(size, "float32")) for size in (3, 4)] == [[1], [4]]


def test_a_loop_draws_anew_in_each_turn():
    def body(count, last, repeats):
        drawn = oars.rand([])
        return count + 1, drawn, repeats + (drawn == last).astype("int64")

    start = [static.data("n", [], "int64"), oars.zeros([]), oars.zeros([], "int64")]
    assert run(while_loop(lambda count, *_: count < 5, body, start)[::2], n=0) == [5, 0]
