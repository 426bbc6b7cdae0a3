"""Which card a program gets, in which process, and what other libraries see of it."""

import os
import subprocess
import sys

import cupy
import numpy as np
import pytest

import oars


def test_gpu_alone_is_the_ranks_own(monkeypatch):
    oars.set_device("cpu")
    x = oars.ones([2])
    for variables in (
        {"FLAGS_selected_gpus": "1,0"},
        {"OMPI_COMM_WORLD_LOCAL_RANK": "1"},
        {"SLURM_LOCALID": "3"},  # four ranks share two cards
    ):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            places = x.cuda().place, x.to("gpu").place, oars.nn.Linear(1, 1).cuda().weight.place
            assert set(places) == {oars.CUDAPlace(1)}
            with oars.device_guard("gpu"):
                assert oars.get_device() == "gpu:1"


def test_cuda_alone_is_the_current_card():
    x, layer = oars.ones([2]), oars.nn.Linear(1, 1)
    oars.cuda.set_device(1)
    assert x.cuda().place == layer.cuda().weight.place == oars.CUDAPlace(1)
    assert (oars.cuda.current_device(), x.cuda(0).place) == (1, oars.CUDAPlace(0))


def test_work_runs_on_its_tensors_card(driver):
    x = oars.arange(2000.0, device="gpu:1")
    assert (x[oars.to_tensor([3], place="gpu:1")] * 2).tolist() == [6]
    assert cupy.cuda.runtime.getDevice() == 0 and x.to("gpu:0").max().item() == 1999


def test_an_old_card_hides_no_other():
    program = """if True:
        from tests.driver import mock_driver
        import oars, pytest
        assert oars.is_compiled_with_cuda() and oars.device.get_available_device() == ["gpu:1"]
        assert oars.set_device("gpu") == oars.CUDAPlace(1)
        with pytest.raises(ValueError, match="compute capability, 6.1"):
            oars.CUDAPlace(0)
        kept_until_exit = oars.ones([2000])
    """
    variables = os.environ | {"MOCK_CARDS": "61 86"}
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")


def test_dlpack_shares_a_gpus_memory():
    x = oars.arange(6.0, device="gpu:1").reshape([2, 3])[:, 1:]
    assert x.__dlpack_device__() == (2, 1)
    theirs = cupy.from_dlpack(x)
    assert (theirs.device.id, theirs.data.ptr, theirs.strides) == (1, x.data_ptr(), (12, 4))
    for back in (oars.from_dlpack(theirs), oars.from_dlpack(oars.to_dlpack(x))):
        assert (back.place, back.data_ptr()) == (x.place, x.data_ptr())
        assert (back * 2).tolist() == [[2, 4], [8, 10]]
    halves = oars.from_dlpack(oars.to_dlpack(x.astype("bfloat16")))
    assert halves.dtype == oars.bfloat16 and halves.tolist() == x.tolist()
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()


def test_a_loaders_workers_never_call_cuda():
    """The mock ends a child that does."""
    features, scale = oars.arange(8.0).reshape([4, 2]), oars.to_tensor(2.0)
    dataset = oars.io.TensorDataset([features, oars.arange(4)])

    def collate(samples):
        return oars.stack([x * scale for x, _ in samples]) + oars.rand([1]).floor()

    batches = list(oars.io.DataLoader(dataset, batch_size=2, num_workers=2, collate_fn=collate))
    assert oars.concat(batches).tolist() == (2 * features).tolist()
    assert batches[0].place == features.place == oars.CUDAPlace(0)


def test_a_worker_that_asks_for_a_gpu_is_told_why_not():
    loader = oars.io.DataLoader(
        oars.io.TensorDataset([oars.arange(2)]), num_workers=1, collate_fn=lambda x: x[0][0].cuda()
    )
    with pytest.raises(RuntimeError, match="forked after CUDA started"):
        next(iter(loader))


def test_streams_events_and_memory(driver, capsys):
    side, first = oars.cuda.Stream(1), oars.cuda.current_stream(1)
    with oars.cuda.stream(side):
        assert oars.cuda.current_stream() is side and oars.get_device() == "gpu:1"
        start = side.record_event()
    assert oars.cuda.current_stream(1) is first and oars.get_device() == "gpu:0"
    assert driver.events["waits"] == 1 and start.elapsed_time(side.record_event()) >= 0
    assert oars.cuda.mem_get_info() == (1 << 29, 1 << 30)
    oars.device.cuda.memory_summary()
    assert "max_memory_allocated" in capsys.readouterr().out
