"""Where tensors are, and how they move."""

import copy
import pickle

import numpy as np
import pytest
from oars.testing import get_places, is_custom_device

import oars
from oars import nn


def test_a_plug_in_is_found_through_its_entry_point(toy):
    assert toy == oars.CustomPlace("toy", 0) != oars.CustomPlace("toy", 1)
    assert is_custom_device() and oars.is_compiled_with_custom_device("toy")
    assert oars.device.get_available_custom_device() == ["toy:0", "toy:1"]
    assert oars.get_device() == "toy:0" and len(get_places()) == 2
    toy.device.computed.clear()
    assert (oars.full([2], 3.0) * oars.full([2], 2.0)).tolist() == [6, 6]
    assert toy.device.computed["multiply"] == 1


def test_a_missing_device_is_named(toy):
    with pytest.raises(ValueError, match=r"'toy:2' is not available: there are 2"):
        oars.set_device("toy:2")
    with pytest.raises(ValueError, match="install a package that registers 'npu'"):
        oars.CustomPlace("npu", 0)


def test_a_tensor_on_the_host_joins_those_on_a_device(place):
    here, host = oars.ones([2]), oars.ones([2], device="cpu")
    layer = nn.Linear(2, 2)
    mixes = [
        lambda: here + host,
        lambda: oars.concat([here, host]),
        lambda: here.add_(host),
        lambda: layer(host),
        lambda: oars.jit.to_static(lambda a, b: a * b)(here, host),
    ]
    for mix in mixes:
        assert mix().place == place
    host.stop_gradient = False
    (host * 3 * here.detach()).sum().backward()
    assert host.grad.place == host.place and host.grad.tolist() == (here * 3).tolist()
    target = oars.to_tensor([0.0, 0.0], place="cpu")
    target[:] = here
    assert target.add_(here).place == host.place and target.tolist() == (here * 2).tolist()
    assert (here * oars.to_tensor(2.0, place="cpu")).place == place


def test_an_op_follows_its_inputs_whatever_the_default(place):
    host, here = oars.ones([2000], device="cpu"), oars.ones([2000])
    assert (host.exp() + oars.ones_like(host)).place.is_cpu_place()
    with oars.device_guard("cpu"):
        assert oars.ones([1]).place.is_cpu_place()
        assert oars.tril(here[:, None] * here[:3]).place == oars.rand_like(here).place == place


def test_gradients_flow_back_across_a_move(place):
    x = oars.to_tensor([1.0, 2.0], place="cpu", stop_gradient=False)
    w = oars.to_tensor([3.0, 4.0], stop_gradient=False)
    (x.to(place) * w).cpu().square().sum().backward()
    assert (x.grad.place, w.grad.place) == (x.place, place)
    assert (x.grad.tolist(), w.grad.tolist()) == ([18, 64], [6, 32])


def test_views_share_a_devices_memory(place):
    x = oars.arange(6.0).reshape([2, 3])
    x.T[1:].scale_(10)
    x[0, 0] = -1
    x[1] = x[1, ::-1]
    assert x.tolist() == [[-1, 10, 20], [50, 40, 3]]
    assert str(place) in repr(x) and x.to(place) is x


def test_a_compiled_function_makes_its_constants_on_its_place(place):
    kept = []

    @oars.jit.to_static(full_graph=True)
    def picked(x):
        kept.append(oars.to_tensor([1.0, 2.0]))
        return x[[2, 0]] * kept[-1]

    assert picked(oars.arange(3.0)).tolist() == [2, 0] and kept[0].place == place
    assert oars.jit.to_static(nn.Linear(2, 2).to("cpu"))(oars.ones([2])).place == place


def test_mixing_devices_names_both(toy):
    with pytest.raises(ValueError, match=r"on one place.*toy:0.*toy:1"):
        oars.ones([2]) + oars.ones([2]).to("toy:1")


def trained(place, compiled):
    oars.seed(3)
    with oars.device_guard("cpu"):
        net = nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.MaxPool2D(2), nn.Flatten())
        net.extend([nn.Dropout(0.25), nn.Linear(8, 3)]).to(place, "float64")
        samples = list(zip(oars.randn([8, 1, 6, 6], "float64").numpy(), np.arange(8) % 3))
        optimizer = oars.optimizer.AdamW(0.01, parameters=net.parameters())
        run = oars.jit.to_static(net) if compiled else net
        for x, label in oars.io.DataLoader(samples, places=place, batch_size=4):
            nn.functional.cross_entropy(run(x), label).backward()
            optimizer.step()
            optimizer.clear_grad()
    assert {each.place for each in net.state_dict().values()} == {place}
    return net


@pytest.mark.parametrize("compiled", [False, True])
def test_training_follows_the_host(compiled, place):
    got, want = (trained(each, compiled).state_dict() for each in (place, oars.CPUPlace()))
    for name in want:
        np.testing.assert_allclose(got[name], want[name], atol=1e-7, err_msg=name)


def test_what_is_saved_on_a_device_opens_anywhere(place, tmp_path):
    net, x = nn.Linear(3, 2), oars.randn([4, 3])
    want = net(x).numpy()
    oars.save(net.state_dict(), tmp_path / "net.pdparams")
    oars.jit.save(net, str(tmp_path / "net"), [oars.static.InputSpec([None, 3])])
    assert oars.load(tmp_path / "net.pdparams")["weight"].place == place
    assert copy.deepcopy(net).weight.place == place
    np.testing.assert_allclose(pickle.loads(pickle.dumps(net))(x), want, 1e-5)
    np.testing.assert_allclose(oars.jit.load(str(tmp_path / "net"))(x), want, 1e-5)
    with oars.device_guard("cpu"):
        np.testing.assert_allclose(oars.jit.load(str(tmp_path / "net"))(x.cpu()), want, 1e-5)
        config = oars.inference.Config(str(tmp_path / "net"))
        config.enable_custom_device(place.get_device_type())
        (result,) = oars.inference.create_predictor(config).run([x.cpu()])
    assert result.place == place
    np.testing.assert_allclose(result, want, 1e-5)


def test_workers_stay_on_the_host(place):
    class Ones(oars.io.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return oars.ones([2]), oars.get_device()

    ((batch, names),) = oars.io.DataLoader(Ones(), batch_size=2, num_workers=1)
    assert batch.place == place and names == ["cpu", "cpu"]


def test_a_plug_ins_memory_is_not_lent_as_the_hosts(toy):
    assert oars.ones([2]).__dlpack_device__() == (12, 0)
    with pytest.raises(TypeError, match="needs memory on the host"):
        np.from_dlpack(oars.ones([2]))


def test_a_parameter_that_is_not_drawn_yet_moves_and_is_set_from_a_device(place):
    oars.seed(1)
    moved = oars.nn.Linear(256, 256).to(place).weight
    oars.seed(1)
    here, other = oars.nn.Linear(256, 256).weight, oars.nn.Linear(256, 256).weight
    other.set_value(moved)
    assert moved.place == place and other.place == here.place
    assert np.array_equal(moved, here) and np.array_equal(other, here)
