"""Ctrl-C at each place where Python may take it: on entering a function, and after a call."""

import itertools
import os
import signal
import sys
import traceback

import numpy as np
import pytest

import oars
from _oars.engine.core.context import RECORDING, Context, local, switched
from _oars.engine.runtime import deferred
from _oars.utils.interrupts import uninterrupted
from oars import nn, static

# Python drops what a finaliser raises.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
PLACES = int(os.environ.get("OARS_INTERRUPTS", "40"))  # for each test, spread over its work


def ctrl_c():
    signal.getsignal(signal.SIGINT)(signal.SIGINT, None)


@pytest.fixture(autouse=True)
def handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def run_with_ctrl_c(work, at):
    """The count of places that it passed, and the exception, which a notebook would keep."""
    places = itertools.count()

    def profile(frame, event, _):
        if event in ("call", "c_return") and next(places) == at:
            ctrl_c()

    try:
        sys.setprofile(profile)
        work()
        sys.setprofile(None)
    except KeyboardInterrupt as error:
        return next(places), error
    finally:
        sys.setprofile(None)
    return next(places), None


def sweep(work, check, prepare=lambda: None):
    """It keeps each exception, and so the frames that it cut short, until after the check."""

    def switches():
        return [getattr(local.context, name) for name in Context.__slots__ if name != "ran_eagerly"]

    for _ in range(3):
        prepare()
        count, _ = run_with_ctrl_c(work, None)
    before, raised = switches(), 0
    for at in np.unique(np.linspace(0, count - 1, PLACES).astype(int)):
        prepare()
        _, error = run_with_ctrl_c(work, at)
        raised += error is not None
        assert switches() == before and not RECORDING, "".join(traceback.format_exception(error))
        check()
    assert raised > min(count, PLACES) / 2


def values(tensors):
    return [x.tolist() for x in tensors]


@pytest.mark.parametrize("way", ["eager", "compiled", "full_graph", "auto_cast"])
@pytest.mark.parametrize("is_new", [False, True])
def test_the_next_call_gives_the_same_gradient(way, is_new):
    net, x, run = nn.Linear(4, 4), oars.rand([8, 4]), [None]

    def loss(x):
        y = net(x)
        y[:, :2] *= 2
        return y.tanh().sum()

    def prepare():
        if run[0] is None or is_new:
            compiles = way != "eager"
            run[0] = oars.jit.to_static(loss, full_graph=way == "full_graph") if compiles else loss

    def slope():
        with oars.amp.auto_cast(way == "auto_cast", dtype="bfloat16"):
            y = run[0](x)
        return oars.grad(y, net.weight)[0].tolist()

    prepare()
    want = slope()
    sweep(slope, lambda: np.testing.assert_array_equal(slope(), want), prepare)


def test_guards_leave_no_mode_on():
    guards = [
        lambda: oars.amp.auto_cast(),
        lambda: oars.autograd.saved_tensors_hooks(oars.Tensor.numpy, oars.to_tensor),
        lambda: static.program_guard(static.Program()),
        lambda: static.scope_guard(static.Scope()),
        oars.LazyGuard,
    ]

    def state():
        is_lazy = not oars.create_parameter([1], "float32")._is_initialized()
        return static.default_main_program(), static.global_scope(), is_lazy

    def check():
        assert state() == before

    before = state()
    for guard in guards:

        def work(guard=guard):
            with guard():
                pass

        sweep(work, check)


def test_a_view_keeps_up_with_its_base():
    x, kept = oars.ones([2], requires_grad=True), {}

    def prepare():
        base = x * 1
        kept["view"] = base[:1]
        base.scale_(3)

    def check():
        assert oars.grad(kept["view"], x)[0].tolist() == [3, 0]

    sweep(lambda: kept["view"].stop_gradient, check, prepare)


def test_a_deferred_parameter_keeps_its_memory_once_it_has_any(monkeypatch):
    monkeypatch.setattr(deferred, "LARGE", 1)
    kept = {}

    def prepare():
        kept["w"] = nn.Parameter(shape=[2], dtype="float32")

    def check():
        view = kept["w"].detach()
        kept["w"].set_value(np.float32([1, 2]))
        assert view.tolist() == [1, 2]

    sweep(lambda: kept["w"].array, check, prepare)


def test_a_tensor_that_a_compiled_function_keeps_is_computed():
    kept = [oars.zeros([2])]

    @oars.jit.to_static
    def count():
        kept[0] = kept[0] + 1

    def prepare():
        kept[0] = oars.zeros([2])
        count()

    def check():
        assert kept[0].tolist() in ([1, 1], [2, 2])

    sweep(count, check, prepare)


@pytest.mark.parametrize("way", ["groups", "numpy", "scaled"])
def test_a_step_is_all_or_nothing(way):
    table, net = nn.Embedding(40, 2, sparse=True), nn.Linear(2, 1)
    groups = [{"params": table.parameters()}, {"params": net.parameters()}]
    optimizer = oars.optimizer.Adam(1e-3, 0.9999, 0.9999, parameters=groups, lazy_mode=True)
    scaler = oars.amp.GradScaler(way == "scaled", 2, use_dynamic_loss_scaling=False)
    tensors, before = [table.weight, *net.parameters()], []

    def state():
        return values([*tensors, *optimizer.state_dict().values()])

    def prepare():
        optimizer.clear_grad()
        scaler.scale(net(table(oars.to_tensor([1, 3]))).sum()).backward()
        before[:] = state()

    def check():
        changed = {old != new for old, new in zip(before, state(), strict=True)}
        assert len(changed) == 1

    with switched(compile_from=sys.maxsize if way == "numpy" else local.context.compile_from):
        sweep(lambda: scaler.step(optimizer), check, prepare)


def test_a_schedule_keeps_its_rate_and_its_epoch_together():
    schedule = oars.optimizer.lr.LambdaDecay(1.0, float)
    sweep(schedule.step, lambda: np.testing.assert_equal(schedule(), schedule.last_epoch))


@pytest.mark.parametrize("way", ["recorded", "full_graph", "parts", "program"])
def test_writes_are_all_or_nothing(way):
    first, second = (oars.create_parameter([2], "float32", is_bias=True) for _ in range(2))
    first.stop_gradient = second.stop_gradient = True

    def count():
        for x in (first, second):
            if way == "parts":
                x[0] = x[0] + 1
            else:
                oars.assign(x + 1, x)

    work = oars.jit.to_static(count, full_graph=way == "full_graph")
    if way == "program":
        oars.enable_static()
        with static.program_guard(program := static.Program()):
            count()
        oars.disable_static()

        def work():
            static.Executor().run(program)

    sweep(work, lambda: np.testing.assert_array_equal(first, second), work)
    assert first[0] > 3


def test_a_second_ctrl_c_does_not_wait():
    passed = []
    with pytest.raises(KeyboardInterrupt), uninterrupted():
        for n in range(3):
            signal.raise_signal(signal.SIGINT)
            passed.append(n)
    assert passed == [0]
