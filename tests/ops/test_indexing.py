import numpy as np
import pytest

import oars
from _oars.engine.runtime.trees import leaves, with_leaves
from _oars.testing import modes

SHAPE = (3, 4, 2, 3)
NUMBERED = np.arange(np.prod(SHAPE)).reshape(SHAPE)


def random_item(rng, size):
    def bound():
        return None if rng.random() < 0.4 else int(rng.integers(-size - 2, size + 3))

    return [
        int(rng.integers(-size, size)),
        np.array(rng.integers(-size, size)),
        slice(None),
        slice(bound(), bound(), [None, 2, -1, -2, 5][rng.integers(5)]),
        rng.integers(-size, size, [(2,), (1,), (3, 1)][rng.integers(3)]),
        [np.array(each) for each in rng.integers(-size, size, 2)],
        rng.permutation(size) < 2,
    ][rng.integers(7)]


def random_index(rng):
    items = [random_item(rng, size) for size in SHAPE]
    start, stop = sorted(rng.integers(0, len(SHAPE) + 1, 2))
    if start < stop:
        items[start:stop] = [...]
    for _ in range(rng.integers(3)):
        items.insert(rng.integers(len(items) + 1), None)
    return tuple(items)


def numbers_at(index):
    """NumPy's answer, with the single integers applied before the rest."""
    single = [np.ndim(item) == 0 and isinstance(item, int | np.ndarray) for item in index]
    first = [
        int(item) if is_single else item if item is ... else slice(None)
        for item, is_single in zip(index, single)
        if item is not None
    ]
    rest = tuple(item for item, is_single in zip(index, single) if not is_single)
    return np.asarray(NUMBERED[tuple(first)])[rest]


RUNS = {
    "eager": (modes.eagerly, 300),
    "static": (modes.statically, 40),
    "fused": (modes.decomposed, 10),
}


@pytest.mark.parametrize("mode", RUNS)
def test_random_indices_read_and_write_as_in_numpy(mode):
    (run, count), rng = RUNS[mode], np.random.default_rng(1)
    for _ in range(count):
        index = random_index(rng)
        places = numbers_at(index)
        value = -1 - np.arange(places.size).reshape(places.shape)
        written = NUMBERED.flatten()
        written[places.ravel()] = value.ravel()

        def read_and_write(x, value, *tensors, index=index):
            index = with_leaves(index, np.ndarray, tensors)
            y = x.clone()
            y[index] = value
            return x[index], y

        arrays = [leaf for leaf in leaves(index) if isinstance(leaf, np.ndarray)]
        got = run(read_and_write, [NUMBERED, value, *arrays])
        modes.assert_close(got[0], places, f"x[{index}]")
        modes.assert_close(got[1], written.reshape(SHAPE), f"x after writing to {index}")


def test_random_indices_route_gradients():
    rng = np.random.default_rng(2)
    for _ in range(100):
        index = random_index(rng)
        places = numbers_at(index)
        counts = np.bincount(places.ravel(), minlength=NUMBERED.size).reshape(SHAPE)
        x, value = (oars.ones(shape, requires_grad=True) for shape in (SHAPE, places.shape))
        np.testing.assert_array_equal(oars.grad(x[index].sum(), x)[0].numpy(), counts)
        y = x.clone()
        y[index] = value
        y.sum().backward()
        np.testing.assert_array_equal(x.grad.numpy(), counts == 0)
        assert value.grad.sum().item() == np.count_nonzero(counts)


def test_an_integer_does_not_move_the_picked_axes():
    assert oars.ones([2, 3, 4])[0, :, [1, 2]].shape == [3, 2]


def test_picks_that_lie_apart_come_first():
    assert oars.ones([4, 3, 5, 4])[:, [0, 1], :, [1, 2]].shape == [2, 4, 5]


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (3, IndexError, "index 3 is out of range"),
        ([-4], IndexError, "index -4 is out of range"),
        ((0, 0), IndexError, "names 2 axes"),
        ([True, False], IndexError, r"a mask of shape \[2\]"),
        ((..., ...), ValueError, "one ellipsis"),
        (1.0, ValueError, "a float cannot be an index"),
    ],
)
def test_a_bad_index_is_refused_and_changes_nothing(path, index, error, message):
    x = oars.arange(3)
    with pytest.raises(error, match=message):
        x[index]
    with pytest.raises(error, match=message):
        x[index] = 9
    assert x.tolist() == [0, 1, 2]


def test_filling_a_view_changes_its_base_and_cuts_the_gradient():
    x = oars.ones([2, 2], requires_grad=True)
    y = x * 3
    y[0].fill_(5)
    y[:, 1].zero_()
    y.sum().backward()
    assert y.tolist() == [[5, 0], [3, 0]]
    assert x.grad.tolist() == [[0, 0], [3, 0]]


@pytest.mark.parametrize("compiled", [False, True])
def test_a_view_of_a_view_of_a_constant_takes_a_gradient_later(compiled):
    base, value = oars.zeros([3, 4, 2]), oars.to_tensor([1.0, 2.0], stop_gradient=False)
    view, sibling = base[1:, ::-2][-1, :, 0], base[:, 3]
    scaled = oars.jit.to_static(lambda x: x * 3) if compiled else lambda x: x * 3
    view[:] = value
    (scaled(sibling).sum() + (base * oars.arange(24.0).reshape([3, 4, 2])).sum()).backward()
    assert value.grad.tolist() == [3 + 22, 18]


def test_an_array_of_indices_may_change_before_the_backward_pass():
    x, picks = oars.to_tensor([1.0, 2.0], stop_gradient=False), np.array([1, 1])
    picked = x[picks]
    picks[:] = 0
    picked.sum().backward()
    assert x.grad.tolist() == [0, 2]
