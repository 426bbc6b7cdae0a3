import numpy as np
import pytest

import oars
from oars import static

pytestmark = pytest.mark.usefixtures("program")


def run(fetch, **feed):
    return static.Executor().run(feed=feed, fetch_list=fetch)


def test_a_program_prints_as_its_calls(program):
    x = static.data("x", [None, 3])
    oars.trapezoid(x * 2, axis=0)
    assert str(program).splitlines() == [
        "Program {",
        "    %x: float32[-1, 3] = data('x')",
        "    %0: float32[-1, 3] = multiply(%x, 2)",
        "    %1: float32[3] = trapezoid(%0, axis=0)",
        "}",
    ]


def test_unknown_sizes_come_from_each_feed(path):
    x = static.data("x", [-1, None, 2], "float64")
    mean = x.flatten(1).mean(1)
    assert (x.shape, mean.shape) == ([-1, -1, 2], [-1])
    for shape in [(2, 3, 2), (5, 1, 2), (0, 4, 2)]:
        array = np.random.default_rng(0).random(shape)
        np.testing.assert_allclose(run(mean, x=array)[0], array.mean((1, 2)))


def test_arithmetic_on_a_dim_is_replayed():
    x = static.data("x", [-1, -1])
    rows, columns = x.dims
    y = x.reshape([rows * columns]) / (columns + 1)
    assert run(y, x=np.full((2, 3), 8, "float32"))[0].tolist() == [2] * 6
    for ask in (int, bool, lambda size: bool(size > 2)):
        with pytest.raises(TypeError, match="unknown until the Program runs"):
            ask(rows)


def test_a_check_on_an_unknown_size_waits_for_the_feed():
    total = static.data("x", [-1]) + static.data("y", [3])
    assert total.shape == [3]
    with pytest.raises(ValueError, match=r"add: shapes \[2\] and \[3\] do not broadcast"):
        run(total, x=np.ones(2, "float32"), y=np.ones(3, "float32"))


def test_gradients_of_gradients(path):
    x, unused, frozen = (static.data(name, [], "float64") for name in "xuf")
    x.stop_gradient = unused.stop_gradient = False
    first, *nothing = static.gradients(x**3 * frozen, [x, unused, frozen])
    (second,) = static.gradients(first, x)
    assert nothing == [None, None]
    assert run([first, second], x=2.0, f=10.0) == [120, 120]


def test_gradients_stop_where_they_are_told_to():
    x = static.data("x", [])
    x.stop_gradient = False
    flagged, blocked = x * 2, x * 3
    flagged.stop_gradient = True
    with oars.no_grad():
        quiet = x * 5
    slopes = static.gradients(flagged + blocked + quiet + x * 7, x, no_grad_set={blocked})
    assert run(slopes, x=1.0) == [7]


def test_assignment_rebinds_and_leaves_the_feed_alone():
    x = static.data("x", [2])
    before = x + 0
    x[0] = 9
    array = np.ones(2, "float32")
    assert np.array(run([before, x], x=array)).tolist() == [[1, 1], [9, 1]]
    assert array.tolist() == [1, 1]


def test_an_eager_tensor_is_read_and_written_by_reference():
    with oars.base.dygraph.guard():
        counter = oars.zeros([])
    oars.assign(counter + 1, counter)
    assert [run(counter)[0] for _ in range(3)] == [1, 2, 3]


def test_random_ops_draw_afresh_on_each_run():
    noise = oars.rand([4])
    assert run(noise)[0].tolist() != run(noise)[0].tolist()


@pytest.mark.parametrize(
    ("feed", "error", "message"),
    [({}, ValueError, "'x' is needed"), ({"x": None}, TypeError, "is None")],
)
def test_a_wrong_feed_is_named(feed, error, message):
    with pytest.raises(error, match=message):
        run(static.data("x", [-1, 3]) * 2, **feed)


@pytest.mark.parametrize("fed", [np.int64([[1] * 4]), np.int64([1] * 6), np.int32([[1] * 3])])
def test_a_feed_unlike_its_declaration_runs_with_a_warning(fed):
    column = static.data("x", [-1, 3], "int64").reshape([-1, 1]) * 2
    with pytest.warns(UserWarning, match=rf"int64 of shape \[-1, 3\], but was fed {fed.dtype}"):
        (got,) = static.Executor().run(feed={"x": fed}, fetch_list=[column])
    assert got.tolist() == [[2]] * fed.size


def test_a_value_of_another_program_is_refused():
    with static.program_guard(static.Program()):
        stranger = static.data("x", []) + 1
    with pytest.raises(ValueError, match="another Program"):
        run(stranger, x=1.0)


def test_a_static_value_has_no_elements():
    assert not isinstance(static.data("y", []), oars.Tensor)
    with pytest.raises(TypeError, match="until an Executor runs"):
        bool(static.data("x", []) > 0)


def test_grad_records_gradients():
    x = static.data("x", [])
    x.stop_gradient = False
    assert run(oars.grad(x * x, x), x=3.0) == [6]


def test_a_clone_for_testing_drops_no_weights_of_attention(program):
    layer, x = oars.nn.MultiHeadAttention(4, 2, dropout=0.5), static.data("x", [1, 4, 4])
    results = layer(x), layer.eval()(x)
    feed = {"x": np.arange(16, dtype=np.float32).reshape(1, 4, 4) / 9}
    with oars.testing.jit("0"):
        found, expected = static.Executor().run(program.clone(for_test=True), feed, results)
    np.testing.assert_array_equal(found, expected)
