import gc
import weakref

import numpy as np
import pytest
from oars.autograd import PyLayer

import oars
from _oars.engine.core.errors import Untraceable
from _oars.engine.graph.tracing import trace


def leaf(*values):
    return oars.to_tensor(list(values or (1.0, 2.0)), stop_gradient=False)


def layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (PyLayer,), methods).apply


class Exp(PyLayer):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y, None)
        return y

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensor()[0]


class Cube(PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad * ctx.saved_tensor()[0] ** 2


def test_several_inputs_outputs_and_plain_arguments():
    def forward(ctx, x, factor, rest, *, z):
        ctx.factor = factor
        return [x * factor, "label", rest[0] + rest[1] + z]

    apply = layer(forward, lambda ctx, a, b: (a * ctx.factor, [b, None], 2 * b))
    x, y, z = leaf(), leaf(), leaf()
    first, label, second = apply(x, 3, [y, oars.ones([2])], z=z)
    (first + 10 * second).sum().backward()
    assert label == "label"
    assert [each.grad.tolist() for each in (x, y, z)] == [[3, 3], [10, 10], [20, 20]]


@pytest.mark.parametrize(("function", "want"), [(Exp, [np.exp(2)] * 3), (Cube, [12, 12, 6])])
def test_higher_derivatives_flow_through_saved_inputs_and_outputs(function, want, path):
    x = leaf(1.0)
    y, got = function.apply(x + 1), []
    for _ in want:
        (y,) = oars.grad(y, x, create_graph=True)
        got.append(y.item())
    assert got == pytest.approx(want)


@pytest.mark.parametrize("materialize", [True, False])
def test_unused_and_non_differentiable_outputs(materialize):
    def forward(ctx, x):
        results = x * 2, x * 3, x * 4, x.astype("int64")
        ctx.mark_non_differentiable(results[2])
        ctx.set_materialize_grads(materialize)
        return results

    seen = []
    results = layer(forward, lambda ctx, *grads: seen.extend(grads))(leaf())
    results[0].backward()
    assert [each.stop_gradient for each in results] == [False, False, True, True]
    assert [g if g is None else g.tolist() for g in seen[1:]] == [
        [0, 0] if materialize else None
    ] * 3


def test_saved_tensors_are_checked_and_freed():
    x = leaf() * 1
    y = Cube.apply(x)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    y = Cube.apply(x := (w := leaf()) * 1)
    x[0] = 5
    y.backward()
    assert w.grad[0].item() == 3 * 5**2


def test_memory_returns_without_the_cycle_collector():
    gc.disable()
    try:
        array = weakref.ref(Exp.apply(leaf()).array)
        assert array() is None
    finally:
        gc.enable()


def test_an_input_that_comes_back_unchanged_keeps_its_own_history():
    x = leaf()
    (layer(lambda ctx, x: x, lambda ctx, g: -3 * g)(x) + x).backward()
    assert x.grad.tolist() == [-2, -2]


def test_an_input_that_is_changed_in_place_takes_the_new_history():
    apply = layer(lambda ctx, x: x.add_(x), lambda ctx, g: 7 * g)
    x = leaf()
    whole = x * 1
    part = whole[:1]
    assert apply(part) is part
    whole.backward()
    assert (whole.tolist(), x.grad.tolist()) == ([2, 2], [7, 1])
    with pytest.raises(ValueError, match="leaf"):
        apply(leaf())


def test_mark_not_inplace_gives_a_new_tensor():
    x = leaf()
    y = layer(lambda ctx, x: ctx.mark_not_inplace(x) or x.add_(x), lambda ctx, g: 7 * g)(x)
    y.backward()
    assert y is not x
    assert x.grad.tolist() == [7, 7]


def test_backward_may_change_its_gradient_or_run_a_backward_pass():
    def backward(ctx, grad):
        with oars.enable_grad():
            again = ctx.x.detach().requires_grad_()
            (again * again).backward(grad.add_(grad))
        return again.grad

    x = leaf()
    (x + layer(lambda ctx, x: setattr(ctx, "x", x) or x * x, backward)(x)).sum().backward()
    assert x.grad.tolist() == [5, 9]


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda g: (g, None, None), "each of the 2 input"),
        (lambda g: (), "each of the 2 input"),
        (lambda g: (g, g), "stop_gradient=True"),
        (lambda g: (g.sum(), None), r"shape \[2\]"),
        (lambda g: (1, None), "got int"),
    ],
)
def test_wrong_gradients_are_refused(backward, message):
    y = layer(lambda ctx, x, y: x * y, lambda ctx, g: backward(g))(leaf(), oars.ones([2]))
    with pytest.raises(ValueError, match=message):
        y.backward()


def test_only_a_call_that_needs_no_gradient_is_traced():
    assert trace(lambda x: [Cube.apply(x)], [oars.ones([2])]).outputs[0].dims == (2,)
    with pytest.raises(Untraceable):
        trace(lambda x: [Cube.apply(x)], [leaf()])


def test_in_a_program():
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        x = oars.static.data("x", [None])
        x.stop_gradient = False
        y = layer(lambda ctx, x, k: x * k, lambda ctx, g: -g)(x, 3)
        assert len(program.calls) == 1
        fetches = [y, *oars.static.gradients(y, x)]
    for size in (1, 2):
        got = oars.static.Executor().run(program, {"x": np.ones(size, "float32")}, fetches)
        assert [each.tolist() for each in got] == [[3] * size, [-1] * size]
