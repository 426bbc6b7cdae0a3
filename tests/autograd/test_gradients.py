"""`grad`'s options and the hooks. The values and exception types are those of Paddle 3.3.1."""

import itertools
import sys

import pytest

import oars
from tests.autograd.test_py_layer import leaf


def grads(*args, **options):
    return [g if g is None else g.tolist() for g in oars.grad(*args, **options)]


def test_grad_outputs():
    x = leaf()
    assert grads([x * x, x * x], x, [None, x]) == [[4, 12]]
    assert grads(x * x, x, x.astype("float64")) == [[2, 8]]
    assert x.grad is None


def test_inputs_may_be_outputs_or_lie_on_the_way():
    x = leaf()
    z = x * 2
    assert grads(x, x) == [[1, 1]]
    assert grads(z * z, [z, x]) == [[4, 8], [8, 16]]


@pytest.mark.parametrize("unused", [leaf, lambda: oars.ones([2])])
def test_allow_unused(unused):
    x = leaf()
    assert grads(x * x, [unused(), x], allow_unused=True) == [None, [2, 4]]
    with pytest.raises(ValueError, match="allow_unused"):
        oars.grad(x * x, unused())


def test_no_grad_vars():
    x = leaf()
    z = x * 2
    assert grads(z * x, x, no_grad_vars=z) == [[2, 4]]
    with pytest.raises(ValueError, match="allow_unused"):
        oars.grad(x * x, x, no_grad_vars={x})


def test_create_graph_and_retain_graph():
    x = leaf()
    y = x * x
    assert oars.grad(y, x, retain_graph=True)[0].stop_gradient
    assert grads(oars.grad(y, x, create_graph=True), x) == [[2, 2]]
    assert grads(y, x) == grads(y, x, retain_graph=False) == [[2, 4]]
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        oars.grad(y, x)


@pytest.mark.parametrize(
    "options",
    [
        {"outputs": []},
        {"inputs": 1},
        {"grad_outputs": [None, None]},
        {"only_inputs": False},
        {"no_grad_vars": 1},
    ],
)
def test_bad_arguments(options):
    x = leaf()
    with pytest.raises(AssertionError, match="grad: "):
        oars.grad(**{"outputs": x * x, "inputs": x} | options)


def test_a_hook_sees_the_summed_gradient_and_may_replace_it():
    x, seen = leaf(), []
    x.register_hook(lambda g: seen.append(g.tolist()) or g * 2)
    z = x * 3
    z.register_hook(lambda g: g * 10)
    (z.sum() + x.sum()).backward()
    assert (seen, x.grad.tolist()) == ([[31, 31]], [62, 62])


def test_hooks_run_in_order_on_each_pass_until_removed():
    x = leaf()
    first = x.register_hook(lambda g: g + 1)
    x.register_hook(lambda g: g * 3)
    x.sum().backward()
    assert (first.remove(), first.remove()) == (True, False)
    x.sum().backward()
    assert x.grad.tolist() == [9, 9]


def test_grad_runs_hooks_on_the_way():
    x = leaf()
    z = x * 3
    z.register_hook(lambda g: g * 10)
    assert grads(z * 1, [x, z]) == [[30, 30], [10, 10]]


def test_a_hook_needs_a_gradient():
    with pytest.raises(RuntimeError, match="stop_gradient"):
        oars.ones([1]).register_hook(print)


def test_members_that_concern_history():
    x = oars.ones([2]).requires_grad_()
    y = x * x
    assert y.grad_fn.name() == "multiply"
    assert y.grad_fn.next_functions == [x.grad_fn] * 2
    assert y.detach_().grad_fn is None
    assert y.requires_grad_().is_leaf


def test_ctrl_c_at_any_line_leaves_the_grad_mode_as_it_was():
    """Python raises it on entering a Python function, or after a native one."""

    def interrupt_at(countdown):
        def profile(frame, event, _):
            if event in ("call", "c_return") and not next(countdown):
                raise KeyboardInterrupt

        return profile

    for count in range(30):
        try:
            sys.setprofile(interrupt_at(itertools.count(count, -1)))
            with oars.no_grad(), oars.enable_grad(), oars.no_grad():
                pass
            sys.setprofile(None)
        except KeyboardInterrupt:
            pass
        assert oars.is_grad_enabled()


def test_a_backward_hook_sees_the_gradient_added_up():
    x, seen = oars.to_tensor([1.0], stop_gradient=False), []
    x._register_backward_hook(lambda: seen.append(x.grad.item()))
    for _ in range(2):
        (x * 2 + x).backward()
    assert seen == [3, 6]
