import copy
import sys

import numpy as np
import pytest
from oars.distributed import fleet
from oars.distributed.fleet.utils import recompute

import oars
from oars import nn


def test_queries_need_no_mpi(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    dist = oars.distributed
    assert dist.init_parallel_env() is None and not dist.is_initialized()
    assert (dist.get_rank(), dist.get_world_size(), fleet.worker_num()) == (0, 1, 1)
    model = oars.DataParallel(nn.Linear(2, 1))
    copy.deepcopy(model)(oars.ones([2])).backward()
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    with pytest.raises(RuntimeError, match="call init_parallel_env first"):
        dist.barrier()
    with pytest.raises(ImportError, match=r"pip install '\.\[distributed\]'"):
        dist.init_parallel_env()


@pytest.mark.parametrize(
    "names",
    [
        ("PMI_RANK", "PMI_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_each_launchers_variables_are_read(names, monkeypatch):
    for name, value in zip(names, "23"):
        monkeypatch.setenv(name, value)
    assert (oars.distributed.get_rank(), oars.distributed.get_world_size()) == (2, 3)
    assert list(oars.io.DistributedBatchSampler(range(6), 2)) == [[4, 5]]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("sharding", True, "sharding"),
        ("pipeline", True, "pipeline"),
        ("hybrid_configs", {"mp_degree": 2}, "mp_degree=2"),
    ],
)
def test_other_strategies_are_refused_by_name(name, value, words):
    setattr(strategy := fleet.DistributedStrategy(), name, value)
    with pytest.raises(NotImplementedError, match=words):
        fleet.init(is_collective=True, strategy=strategy)


def test_recompute_gives_the_same_gradients():
    net, grads = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Tanh()), []
    for run in (net, lambda x: recompute(net, x)):
        oars.seed(1)
        x = oars.rand([4, 3], requires_grad=True)
        (run(x).square().sum() + run(x.detach()).sum()).backward()
        grads.append([each.grad.numpy() for each in (x, *net.parameters())] + [oars.rand([1])])
        net.clear_gradients()
    for got, want in zip(*grads):
        np.testing.assert_allclose(got, want, 1e-6)
