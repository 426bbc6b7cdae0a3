"""A compiled function gives what the eager one would, whatever has changed since its trace."""

import copy
import dataclasses
import functools
import random
import types

import numpy as np
import pytest
from oars.testing import check_gradients

import oars
from _oars.compile import full_graph, recorder, stretch
from _oars.engine.runtime import capture
from _oars.testing import modes

pytestmark = pytest.mark.filterwarnings("error")
SCALE = 2


@pytest.fixture
def traces(monkeypatch):
    """A list that grows with each trace."""
    made = []

    def counted(*args, **kwargs):
        made.append(capture.Captured(*args, **kwargs))
        return made[-1]

    monkeypatch.setattr(stretch, "Captured", counted)
    return made


@pytest.fixture(params=[False, True], ids=["default", "full_graph"])
def to_static(request):
    return functools.partial(oars.jit.to_static, full_graph=request.param)


def leaf(values):
    return oars.to_tensor(values, stop_gradient=False)


class Net(oars.nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner, self.k = oars.nn.Linear(2, 3), 1
        self.register_buffer("seen", oars.zeros([]))

    def forward(self, x):
        if self.training:
            self.seen.add_(x.detach().sum())
        return self.inner(x).tanh() * self.k


def test_a_signature_is_traced_once(to_static, traces):
    double = to_static(lambda x, factor=2: {"y": [x * factor, None], "n": 3})
    for values in ([1.0], [2.0], [3.0, 4.0], [5.0], [6], [7]):
        result = double(oars.to_tensor(values))
        assert (result["y"][0].tolist(), result["y"][1], result["n"]) == (
            [2 * v for v in values],
            None,
            3,
        )
    assert len(traces) == 3
    one = oars.to_tensor([1])
    assert [double(one, factor=f).get("y")[0].dtype for f in (1, 1.0)] == [oars.int64, oars.float32]


def test_a_layer_trains_as_it_does_eagerly(to_static, traces):
    eager = Net()
    compiled = to_static(copy.deepcopy(eager))
    for step in range(4):
        x = oars.randn([5, 2])
        for net in (eager, compiled):
            net.train(step != 2)
            net(x).square().mean().backward()
            with oars.no_grad():
                for parameter in net.parameters():
                    parameter.subtract_(parameter.grad)
            net.clear_gradients()
    for name, value in eager.state_dict().items():
        np.testing.assert_allclose(compiled.state_dict()[name], value, 1e-4, 1e-6)
    assert len(traces) == 2


def test_a_copy_of_a_compiled_layer_has_its_own_weights(to_static):
    net, x = to_static(Net()), oars.ones([1, 2])
    net(x)
    twin = copy.deepcopy(net)
    twin.inner.weight.set_value(oars.zeros([2, 3]))
    assert not twin(x).any()
    assert net(x).any()


def test_a_decorated_method_serves_each_instance(to_static):
    class Scaled(oars.nn.Layer):
        def __init__(self, k):
            super().__init__()
            self.k = k

        @to_static(input_spec=[oars.static.InputSpec([None])])
        def forward(self, x):
            return x * self.k

    assert [Scaled(k)(np.ones(1, "float32")).item() for k in (2, 3)] == [2, 3]
    with pytest.raises(ValueError, match="does not fit"):
        Scaled(1)(oars.ones([1, 1]))


def test_what_a_layer_holds_may_change(to_static, traces):
    net, x = to_static(Net().eval()), oars.ones([1, 2])
    before = net(x)
    net.k = 5
    np.testing.assert_allclose(net(x), before * 5, 1e-6)
    net.k = 1
    assert (net(x) == before).all()
    assert len(traces) == 2
    net.inner.bias = oars.nn.Parameter(oars.full([3], 100))
    assert net(x).tolist() == [[1, 1, 1]]
    net.inner.register_forward_post_hook(lambda layer, inputs, out: -out)
    assert net(x).tolist() == [[-1, -1, -1]]
    for parameter in net.parameters():
        parameter.stop_gradient = True
    assert net(x).stop_gradient


def times_global(x):
    return x * SCALE


def test_globals_are_watched_through_calls(to_static, monkeypatch):
    compiled, x = to_static(lambda x: times_global(x) + 1), oars.ones([])
    assert compiled(x).item() == 3
    monkeypatch.setitem(globals(), "SCALE", 7)
    assert compiled(x).item() == 8


@dataclasses.dataclass(slots=True)
class Slotted:
    k: float = 1


def test_closures_are_watched_deeply(to_static):
    class Defaults:
        k = 1

    k, weight, array = 1, oars.ones([]), np.ones(1, "float32")
    config, slotted, instance = types.SimpleNamespace(table={"k": [1]}), Slotted(), Defaults()

    @to_static
    def product(x):
        return (
            x * k * weight * config.table["k"][0] * slotted.k * instance.k * oars.to_tensor(array)
        )

    def value():
        return product(oars.ones([1])).item()

    assert value() == 1
    k = 2
    assert value() == 2
    weight.add_(weight)
    assert value() == 4
    weight = oars.full([], 4)
    assert value() == 8
    config.table["k"][0] = 2
    assert value() == 16
    slotted.k = 2
    assert value() == 32
    Defaults.k = 2
    assert value() == 64
    instance.k = 4
    assert value() == 128
    array[0] = 2
    assert value() == 256


def test_an_object_argument_is_watched(to_static):
    scale, x, options = to_static(lambda x, options: x * options.k), oars.ones([]), Slotted(2)
    assert scale(x, options).item() == 2
    options.k = 3
    assert scale(x, options).item() == 3


def test_control_flow_on_a_value(to_static):
    @to_static
    def rectified(x):
        if x.sum() > 0:
            return x
        return x * 0

    results = [rectified(oars.to_tensor(values)).tolist() for values in ([1], [-1], [2, 3])]
    assert results == [[1], [0], [2, 3]]


def test_no_side_effect_is_repeated(to_static):
    total, calls = oars.zeros([]), []

    @to_static
    def step(x):
        total.add_(x)
        calls.append(x * 2)
        return x if total > 1 else -x

    assert [step(oars.ones([])).item() for _ in range(2)] == [-1, 1]
    assert (total.item(), [each.item() for each in calls]) == (2, [2, 2])


def test_python_state_advances_on_every_call(to_static):
    state = {"sum": oars.zeros([]), "count": 0}

    @to_static
    def accumulate(x):
        state["count"] += 1
        state["sum"] = state["sum"] + x * state["count"]
        return state["sum"]

    assert [accumulate(oars.ones([])).item() for _ in range(6)] == [1, 3, 6, 10, 15, 21]


def test_a_cache_that_fills_once_does_not_stop_compiling(to_static, traces):
    cache = {}

    @to_static
    def shifted(x):
        if "ramp" not in cache:
            cache["ramp"] = oars.arange(2.0)
        return x + cache["ramp"]

    assert [shifted(oars.ones([2])).tolist() for _ in range(5)] == [[1, 2]] * 5
    assert len(traces) == 2


def test_full_graph_lets_side_effects_happen_once():
    calls = []
    double = oars.jit.to_static(lambda x: calls.append(1) or x * 2, full_graph=True)
    assert [double(oars.ones([size])).sum().item() for size in (1, 2, 1, 2)] == [2, 4, 2, 4]
    assert len(calls) == 2


@pytest.mark.parametrize("draw", [lambda: oars.rand([]), random.random, np.random.rand])
def test_random_numbers_are_fresh(draw):
    noisy = oars.jit.to_static(lambda x: x + draw())
    assert len({noisy(oars.zeros([])).item() for _ in range(3)}) == 3


def test_a_seed_gives_the_eager_numbers(to_static):
    def noise():
        return oars.rand([40]) - oars.rand([40])

    results = []
    for function in (noise, to_static(noise)):
        oars.seed(5)
        results.append(function().tolist())
    assert results[0] == results[1]


def test_results_alias_as_they_do_eagerly(to_static):
    @to_static
    def parts(x):
        y = x + 1
        return x, x[1:], y, y[:1], x + 1, oars.zeros([2])

    x = oars.zeros([2])
    same, tail, y, head, twin, zeros = parts(x)
    for each in (tail, head, zeros):
        each.add_(oars.to_tensor(5.0))
    assert same is x
    assert (x.tolist(), y.tolist(), twin.tolist()) == ([0, 5], [6, 1], [1, 1])
    assert parts(x)[-1].tolist() == [0, 0]


def test_arguments_that_share_memory(to_static):
    @to_static
    def bump(a, b):
        a.add_(oars.ones([]))
        return b * 1

    x = oars.zeros([2])
    assert bump(x, oars.zeros([2])).tolist() == [0, 0]
    assert bump(x, x).tolist() == [2, 2]
    assert bump(x, x.detach()).tolist() == [3, 3]


@pytest.mark.parametrize("outside", [False, True])
def test_a_write_to_an_input_has_a_gradient(to_static, outside):
    def function(x, w):
        y = x * 1
        write = (
            (lambda w: y[1:].multiply_(w[1:]) * 2)
            if outside
            else (lambda w, y: y[1:].multiply_(w[1:]) * 2)
        )
        return to_static(write)(w, *[y][outside:]), y

    check_gradients(function, [np.arange(1.0, 4), np.arange(2.0, 5)], 2, modes={"": modes.compiled})


def test_gradients_inside_and_of_them_outside(to_static, traces):
    w = leaf(2.0)

    @to_static
    def slope(x):
        x.stop_gradient = False
        return oars.grad((w * x**3).sum(), x, create_graph=True)[0]

    for _ in range(2):
        x = oars.to_tensor([1.0, 2.0])
        first = slope(x)
        assert first.tolist() == [6, 24]
        (second,) = oars.grad(first, x, create_graph=True)
        assert (second.tolist(), oars.grad(second, w)[0].item()) == ([12, 24], 18)
    assert len(traces) == 1


def test_a_gradient_between_two_arguments(to_static):
    slope, x = to_static(lambda y, x: oars.grad(y * x, x)[0]), leaf(3.0)
    assert slope(x * 2, x).item() == 12


def test_no_grad_holds_inside_and_outside(to_static):
    @to_static
    def partly(x):
        with oars.no_grad():
            frozen = x * x
        return frozen * x + x.detach(), frozen

    x = leaf(3.0)
    y, frozen = partly(x)
    assert (oars.grad(y, x)[0].item(), frozen.stop_gradient) == (9, True)
    with oars.no_grad():
        assert partly(x)[0].stop_gradient


def test_an_error_is_the_eager_one(to_static):
    with pytest.raises(ValueError, match="add: shapes"):
        to_static(lambda x: x + oars.ones([3]))(oars.ones([2]))
    with pytest.raises(IndexError, match="index 5 is out of range"):
        to_static(lambda x, picks: x[picks] * 2)(oars.ones([2]), oars.to_tensor([0, 5]))


def test_the_cache_is_bounded(to_static):
    double = to_static(lambda x: x * 2)
    for size in range(2, 300):
        double(oars.ones([size]))
    assert len(double._shortcuts.variants) <= full_graph.SIGNATURES
    (root,) = double.tree.roots.values()
    assert double.tree.size == 1
    assert [len(call.stretches) <= recorder.STRETCHES for call in root.children[-1].values()] == [
        True
    ]


@pytest.mark.parametrize("size", [5, 70001])
def test_writes_made_by_the_kernels_themselves(to_static, traces, size):
    def update(weight, velocity, other, grad):
        velocity.copy_(velocity * 0.5 + grad)
        weight.subtract_(velocity)
        other.add_(other.flip(0))  # each element is read after its mirror image is written
        return weight * 2

    compiled, start = to_static(update), np.arange(4.0 * size).reshape(4, size)
    results = []
    for function in (update, compiled):
        tensors = [oars.to_tensor(row) for row in start]
        results.append(
            [function(*tensors).numpy() for _ in range(2)] + [x.numpy() for x in tensors]
        )
    np.testing.assert_array_equal(*results)
    (captured,) = traces
    assert len(captured._direct) == 2


def test_a_direct_write_is_seen_by_the_tape(to_static):
    factor = oars.ones([4])
    product = leaf([1.0] * 4) * factor
    to_static(lambda x: x.scale_(2))(factor)
    with pytest.raises(RuntimeError, match="overwritten in place"):
        product.backward()


def test_state_that_is_never_read_causes_no_trace(to_static, traces, monkeypatch):
    net, x = to_static(Net().eval()), oars.ones([1, 2])
    for step in range(3):
        net.steps_taken = step
        monkeypatch.setitem(globals(), "inner", step)  # forward has an attribute of this name
        net(x)
    assert len(traces) == 1


def test_attributes_that_are_read_by_a_computed_name(to_static):
    options = types.SimpleNamespace(k1=1)
    scale, x = to_static(lambda x, n: x * getattr(options, f"k{n}")), oars.ones([])
    assert scale(x, 1).item() == 1
    options.k1 = 4
    assert scale(x, 1).item() == 4


def test_an_iterator_is_never_frozen():
    numbers = iter(range(9))
    shifted = oars.jit.to_static(lambda x: x + next(numbers))
    assert [shifted(oars.zeros([])).item() for _ in range(3)] == [0, 1, 2]


def test_an_unused_input_gets_no_gradient(to_static):
    x, y = leaf(1.0), leaf(2.0)
    assert oars.grad(to_static(lambda x, y: x * y.detach())(x, y), y, allow_unused=True) == [None]


def test_a_long_chain_of_views(to_static):
    def turned(x):
        x = x * 2
        for _ in range(1201):
            x = x.t()
        return x + 1

    assert to_static(turned)(oars.to_tensor([[1, 2]])).tolist() == [[3], [5]]
