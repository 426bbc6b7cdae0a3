import copy
import gc
import pickle

import numpy as np
import pytest

import oars
from tests.ops.table import ALL


class Tagged(oars.Tensor):
    pass


class Foreign:
    """An array of another library, which offers nothing but the protocol."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def test_numpy_shares_memory_both_ways(path):
    x = oars.zeros([2, 3])
    seen = np.from_dlpack(x.transpose([1, 0]))
    x[0, 2] = 5
    array = np.arange(6.0)
    shared = oars.from_dlpack(Foreign(array[::-2]))
    shared.add_(shared)
    assert (seen[:, 0].tolist(), array.tolist()) == ([0, 0, 5], [0, 2, 2, 6, 4, 10])


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("export", [oars.utils.dlpack.to_dlpack, Foreign, lambda x: x])
def test_round_trips(dtype, export):
    x = oars.zeros([2], dtype)
    y = oars.from_dlpack(export(x))
    y[0] = 1
    assert (y.dtype, x.tolist()) == (x.dtype, [1, 0])


def test_a_capsule_keeps_its_memory_and_serves_once():
    capsule = oars.to_dlpack(oars.full([1 << 16], 3.0))
    y = oars.from_dlpack(capsule)
    with pytest.raises(ValueError, match="used already"):
        oars.from_dlpack(capsule)
    del capsule
    gc.collect()
    oars.full([1 << 16], 4.0)
    assert (y == 3).all()


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="DLPack 1 has the flag")
def test_memory_is_writable_as_its_owner_says():
    x, array = oars.zeros([1]), np.zeros(2)
    np.from_dlpack(x)[0] = 5
    assert x.item() == 5
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        oars.from_dlpack(Foreign(array))[0] = 1


def test_copy_and_refusals():
    array = np.zeros(2)
    oars.from_dlpack(array, copy=True)[0] = 1
    assert not array.any()
    with pytest.raises(TypeError, match="datetime64"):
        oars.from_dlpack(np.zeros(1, "M8[s]"))
    with pytest.raises(TypeError, match="got list"):
        oars.from_dlpack([1])
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(oars.ones([1], requires_grad=True))


@pytest.mark.parametrize("dtype", ["bool", "int64", "bfloat16", "complex64"])
def test_pytorch(dtype):
    torch = pytest.importorskip("torch")
    ours, theirs = oars.zeros([2], dtype), torch.zeros(2, dtype=getattr(torch, dtype))
    torch.from_dlpack(ours)[0] = torch.from_dlpack(oars.to_dlpack(ours))[1] = 1
    oars.from_dlpack(theirs)[0] = oars.from_dlpack(torch.utils.dlpack.to_dlpack(theirs))[1] = 1
    assert ours.tolist() == theirs.tolist() == [1, 1]
    assert torch.from_dlpack(oars.arange(2)[::-1]).tolist() == [1, 0]


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_keep_all_but_memory_and_gradient(twin):
    x = Tagged(oars.ones([2], "bfloat16"), stop_gradient=False)
    x.tags = ["a"]
    x.sum().backward()
    y = twin(x)
    assert (type(y), y.dtype, y.tolist(), y.tags) == (Tagged, oars.bfloat16, [1, 1], ["a"])
    assert (y.stop_gradient, y.grad, y.data_ptr() == x.data_ptr()) == (False, None, False)
    assert twin(x * 2).is_leaf


def test_deepcopy_keeps_sharing_and_renames():
    x = oars.Tensor([1], name="weight")
    x.itself = x
    first, second = copy.deepcopy([x, x])
    assert first is second is first.itself is not x
    assert first.name.startswith("weight_deepcopy_")


def test_stored_pickles_find_their_function():
    stored = b"coars.tensor.exchange\nrestore\n(coars.engine.core.tensor\nTensor\n(lI7\naI01\ntR."
    assert pickle.loads(stored).tolist() == [7]
