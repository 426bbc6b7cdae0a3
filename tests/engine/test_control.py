"""`cond`, `while` and `scan` and their derivatives agree with Python's own branches and loops."""

import numpy as np
import pytest

import oars
from _oars.engine.core.errors import Untraceable
from _oars.engine.runtime import control


def leaf(*dims):
    x = oars.rand(dims, "float64") - 0.3
    x.stop_gradient = False
    return x


def derivatives(results, inputs, orders=2):
    found = list(results)
    for _ in range(orders):
        terms = [(x.sin() * (n + 1)).sum() for n, x in enumerate(results) if not x.stop_gradient]
        results = oars.grad(sum(terms), inputs, create_graph=True, allow_unused=True)
        results = [oars.zeros_like(x) if g is None else g for g, x in zip(results, inputs)]
        found += results
    return found


def assert_agree(ours, theirs, inputs, orders=2):
    assert [x.stop_gradient for x in ours] == [x.stop_gradient for x in theirs]
    pairs = zip(derivatives(ours, inputs, orders), derivatives(theirs, inputs, orders), strict=True)
    for a, b in pairs:
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-9, atol=1e-11, strict=True)


def scanned(step, start, xs, reverse=False):
    return control.scan(step, start, [xs], reverse)


def unrolled(step, state, xs, reverse=False):
    outputs = [None] * len(xs)
    for turn in range(len(xs))[:: -1 if reverse else 1]:
        results = step(*state, xs[turn])
        state, outputs[turn] = results[: len(state)], results[len(state) :]
    return [*state, *map(oars.stack, zip(*outputs))]


STEPS = {
    "a cell": lambda w, a, b, x: [h := (a @ w + x).tanh(), b * h, h],
    "linear": lambda w, a, b, x: [a @ w.T, b + x + w[0]],
    "a weight used thrice": lambda w, a, b, x: [(w @ a.T).T * w.sum(), (b @ w).sin(), x @ (w * 2)],
    "swapped carries": lambda w, a, b, x: [b, a * x, a, x, w],
    "equal results": lambda w, a, b, x: [y := a * b + x, y, y, y.T, y.sum()],
    "constants": lambda w, a, b, x: [oars.ones_like(a), a * b.detach() * x, x > 0, oars.ones([2])],
    "an unused carry": lambda w, a, b, x: [a * x, oars.full_like(b, 2) * w.detach().sum()],
}


@pytest.mark.parametrize("name", STEPS)
def test_scan(name):
    inputs = w, a, b, xs = leaf(4, 4), leaf(3, 4), leaf(3, 4), leaf(5, 3, 4)
    for reverse in (False, True):
        arguments = lambda *given: STEPS[name](w, *given), [a, b], xs, reverse
        assert_agree(scanned(*arguments), unrolled(*arguments), inputs)


@pytest.mark.parametrize("name", ["a cell", "swapped carries", "equal results"])
@pytest.mark.parametrize("length", [1, 4])
def test_scan_as_kernels(name, length):
    inputs = w, a, b, xs = leaf(4, 4), leaf(3, 4), leaf(3, 4), leaf(length, 3, 4)
    arguments = lambda *given: STEPS[name](w, *given), [a, b], xs, True
    theirs = derivatives(unrolled(*arguments), inputs, 1)
    with oars.testing.jit("always"):
        results = scanned(*arguments)
        assert len({x.data_ptr() for x in results}) == len(results)
        for ours, wanted in zip(derivatives(results, inputs, 1), theirs, strict=True):
            np.testing.assert_allclose(ours.numpy(), wanted.numpy(), rtol=1e-9, atol=1e-11)


def test_a_scan_of_single_numbers_raises_what_its_body_does(path):
    def step(total, x):
        return [total + 12 // x, total]

    start = [oars.zeros([], "int64")]
    assert [x.tolist() for x in scanned(step, start, oars.arange(1, 4))] == [22, [0, 12, 18]]
    with pytest.raises(ZeroDivisionError):
        scanned(step, start, oars.arange(-2, 3))


@pytest.mark.parametrize("turns", [0, 1, 3])
def test_a_branch_in_a_loop(turns):
    inputs = x, w = leaf(2, 3), leaf(3, 3)
    start = [oars.zeros([], "int64"), x, oars.ones([], "float64")]

    def body(cond, count, y, total):
        (y,) = cond(count % 2 == 0, lambda: [(y @ w).tanh()], lambda: [y * x])
        return [count + 1, y, total * y.sum()]

    state = start
    while state[0] < turns:
        state = body(lambda holds, first, second: first() if holds else second(), *state)
    with oars.testing.jit("0"):
        ours = control.while_loop(lambda n, *_: n < turns, lambda *s: body(control.cond, *s), start)
        assert ours[0].item() == turns
        assert_agree(ours[: 2 + bool(turns)], state[: 2 + bool(turns)], inputs, orders=3)


def test_a_result_is_no_alias_and_may_be_written_to(path):
    x, yes = leaf(3), oars.to_tensor(True)
    results = control.cond(yes, lambda: [x, x, x.exp()], lambda: [-x, x * 2, x])
    results += control.while_loop(lambda y: ~yes, lambda y: [y * 2], [x])
    for each in results:
        each.scale_(2)
    np.testing.assert_allclose(sum(results).numpy(), (6 * x + 2 * x.exp()).numpy())
    np.testing.assert_allclose(oars.grad(sum(results), x)[0].numpy(), (6 + 2 * x.exp()).numpy())


@pytest.mark.parametrize(
    ("arm", "reason"),
    [
        (lambda x: x[:1], "shape"),
        (lambda x: x.scale_(2), "writes to a tensor from outside"),
        (lambda x: oars.rand([2]), "random"),
    ],
)
def test_what_a_branch_cannot_hold(arm, reason):
    x = oars.ones([2])
    with pytest.raises(Untraceable, match=reason):
        control.cond(oars.to_tensor(True), lambda: [x], lambda: [arm(x)])
    assert x.tolist() == [1, 1]
