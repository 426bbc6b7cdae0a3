"""Large parameters are drawn when first needed, and no program can tell."""

import copy
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oars.nn import initializer as init

import oars
from _oars.engine.core.context import COMPILE_FROM, RECORDING, local
from _oars.engine.runtime import deferred, thunks

SHAPE = [256, 256]
pytestmark = pytest.mark.skipif(
    local.context.compile_from == COMPILE_FROM["0"], reason="nothing is compiled later"
)


def linear():
    oars.seed(1)
    return oars.nn.Linear(*SHAPE)


def both_ways(make):
    """What `make` gives when drawn at once, and when deferred. Both use up the same keys."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deferred, "LARGE", sys.maxsize)
        oars.seed(1)
        at_once, state = make(), oars.get_rng_state()
    oars.seed(1)
    later = make()
    assert oars.get_rng_state() == state and not at_once._is_deferred
    return at_once, later


@pytest.fixture(scope="module")
def drawn():
    return both_ways(lambda: linear().weight)[0].numpy()


@pytest.fixture
def no_draws(monkeypatch):
    monkeypatch.setattr(thunks.Formula, "compute", lambda _: pytest.fail("it was drawn"))


def made_with(initializer, dtype="float32"):
    return lambda: oars.create_parameter(SHAPE, dtype, default_initializer=initializer)


def as_language_models_do():
    def fill(layer):
        layer.weight.set_value(oars.tensor.normal(mean=0.0, std=0.02, shape=layer.weight.shape))
        with oars.no_grad():
            layer.weight.scale_(0.3)

    return oars.nn.Linear(*SHAPE).apply(fill).weight


def changed_in_place():
    weight = oars.nn.Linear(*SHAPE).weight
    with oars.no_grad():
        return weight.zero_().uniform_(-1, 1).clip_(-0.5, 0.5)


@pytest.mark.parametrize(
    "make",
    [
        made_with(init.Constant(0.1)),
        made_with(init.Normal(1, 0.02), "bfloat16"),
        made_with(init.TruncatedNormal(std=0.02)),
        lambda: oars.nn.Linear(*SHAPE).float16().double().weight,
        lambda: oars.nn.Embedding(*SHAPE, padding_idx=3).weight,
        as_language_models_do,
        changed_in_place,
    ],
)
def test_the_bits_are_those_of_a_draw_at_once(make):
    at_once, later = both_ways(make)
    assert later._is_deferred and not RECORDING
    oars.seed(2)
    assert later.dtype is at_once.dtype and later.numpy().tobytes() == at_once.numpy().tobytes()
    assert type(later) is type(at_once) and not later.stop_gradient


def test_what_cannot_wait_runs_at_its_line():
    at_once, later = both_ways(made_with(init.Orthogonal()))
    assert np.array_equal(at_once, later)
    with pytest.raises(ValueError, match="a <= b"):
        made_with(init.TruncatedNormal(a=1, b=0))()
    with pytest.raises(ValueError, match="leaf"):
        linear().weight.scale_(2)
    with oars.no_grad():
        (weight := linear().weight)[0] = oars.ones(SHAPE[1:])
    linear().weight.set_value(loaded := oars.ones(SHAPE))
    assert weight[0].sum().item() == SHAPE[1] and loaded.scale_(2).min().item() == 2


@pytest.mark.parametrize(
    "fill",
    [
        lambda net, x: net.weight.set_value(x),
        lambda net, x: net.weight.set_value(x.numpy()),
        lambda net, x: net.weight.set_value(x.T),
        lambda net, x: net.set_state_dict({"weight": x, "bias": x[0]}),
        lambda net, x: net.float16().load_state_dict({"weight": x}, strict=False, assign=True),
        lambda net, x: net.weight.copy_(x),
        lambda net, x: oars.assign(x, net.weight),
        lambda net, x: (init.Normal()(net.weight), init.Assign(x)(net.weight)),
        lambda net, x: net.weight.get_tensor()._share_data_with(x.get_tensor()),
        lambda net, x: (net.weight.get_tensor()._clear(), setattr(net.weight, "data", x)),
    ],
)
def test_a_parameter_that_is_filled_is_never_drawn(fill, no_draws):
    net = linear()
    weight = net.weight
    oars.optimizer.Adam(parameters=net.parameters())
    assert (weight.shape, weight.size, weight.numel().item()) == (SHAPE, 1 << 16, 1 << 16)
    assert weight.place.is_cpu_place() and weight.is_contiguous()
    fill(net, oars.full(SHAPE, 3.0))
    assert net.weight is weight and (weight.numpy() == 3).all() and not weight.stop_gradient


def step(net):
    net(oars.ones([1, SHAPE[0]])).sum().backward()
    oars.optimizer.SGD(parameters=net.parameters()).step()


@pytest.mark.parametrize(
    "write",
    [
        step,
        lambda net: net.weight.set_value(np.zeros(SHAPE, "float32")),
        lambda net: net.weight.detach()[0].zero_(),
        lambda net: oars.jit.to_static(lambda: net.weight.detach().scale_(2))(),
        lambda net: np.from_dlpack(net.weight.detach()),
        lambda net: net.weight.data_ptr(),
    ],
)
def test_memory_that_was_handed_over_is_shared_until_a_write(write):
    source, net, other = oars.ones([1 << 16]).reshape(SHAPE), linear(), linear()
    address = source.array.ctypes.data
    net.weight.set_value(source), other.weight.set_value(source)
    assert net.weight.array.ctypes.data == address
    write(net)
    net.weight.array[...] = 7  # as whoever holds its address may
    assert (source.numpy() == 1).all()
    source.zero_()
    assert (other.weight.numpy() == 1).all() and (net.weight.numpy() == 7).all()


def test_memory_that_something_else_shows_is_copied():
    for holder in (lambda x: x[0], lambda x: x.detach(), lambda x: x.array):
        source, weight = oars.ones(SHAPE), linear().weight
        held = holder(source)
        weight.set_value(source)
        held[0] = 5
        assert (weight.numpy() == 1).all() and source[0, 0].item() == 5


def in_a_program(net):
    oars.enable_static()
    try:
        with oars.static.program_guard(oars.static.Program()):
            y = oars.static.data("x", SHAPE) + net.weight
            feed = {"x": np.zeros(SHAPE, "float32")}
            return oars.static.Executor().run(feed=feed, fetch_list=[y])[0]
    finally:
        oars.disable_static()


def under_autocast(net):
    with oars.amp.auto_cast(level="O2", dtype="bfloat16"):
        return net.weight.numpy()


def of_another_class(net):
    net.weight.__class__ = type("Own", (net.weight.__class__,), {})
    return net.weight


@pytest.mark.parametrize(
    "read",
    [
        lambda net: net.weight.T.T,
        lambda net: copy.deepcopy(net).weight,
        lambda net: pickle.loads(pickle.dumps(net.weight)),
        lambda net: type(net.weight)(net.weight),
        lambda net: oars.jit.to_static(lambda x: x + net.weight, full_graph=True)(oars.zeros([1])),
        in_a_program,
        under_autocast,
        of_another_class,
    ],
)
def test_any_reader_finds_the_values(read, drawn):
    assert np.array_equal(read(linear()), drawn)


def test_an_export_finds_the_values(tmp_path, drawn):
    oars.jit.save(linear(), tmp_path / "net", [oars.static.InputSpec([None, SHAPE[0]])])
    assert np.array_equal(oars.jit.load(tmp_path / "net").parameters()[0], drawn)


def test_threads_get_one_array(drawn):
    weight = linear().weight
    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(lambda _: weight.array, range(4)))
    assert all(each is weight.array for each in arrays) and np.array_equal(weight, drawn)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_draws_the_same(drawn):
    weight = linear().weight
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(weight, drawn))
    )
    child.start(), child.join()
    assert child.exitcode == 0 and weight._is_deferred


def test_many_changes_in_place_keep_no_long_formula():
    weight = made_with(init.Constant(1))()
    with oars.no_grad():
        for _ in range(100):
            weight.scale_(1, 1)
    assert not weight._is_deferred and (weight.numpy() == 101).all()
