import copy
import sys

import numpy as np
import pytest
from oars.distributed import fleet
from oars.distributed.fleet.utils import recompute

import oars
from _oars.distributed.launch import command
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


BATCH = "SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0 SLURM_LOCALID=0"
STEP = "SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=2 SLURM_LOCALID=1"
HELPERS = "SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_LOCALID=0"  # one per machine
HYDRA = "PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=1"
OPEN_MPI = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=1"
LAUNCHERS = {
    "MPICH": HYDRA,
    "Open MPI": OPEN_MPI,
    "srun --mpi=pmi2": f"{STEP} PMI_RANK=2 PMI_SIZE=3",
    "srun --mpi=pmix": f"{STEP} PMIX_RANK=2",
    "srun, with Paddle's variables": f"{STEP} PADDLE_TRAINER_ID=2 PADDLE_TRAINERS_NUM=3",
    "MPICH in a batch script": f"{HELPERS} {HYDRA}",
    "Open MPI in a batch script": f"{HELPERS} PMI_RANK=1 PMI_SIZE=2 {OPEN_MPI}",
}


def place_under(variables, monkeypatch):
    for each in variables.split():
        monkeypatch.setenv(*each.split("="))
    place = oars.distributed.ParallelEnv()
    return place.rank, place.world_size, place.device_id


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_launchers_variables_are_read(launcher, monkeypatch):
    assert place_under(LAUNCHERS[launcher], monkeypatch) == (2, 3, 1)
    assert list(oars.io.DistributedBatchSampler(range(6), 2)) == [[4, 5]]


def test_a_batch_scripts_own_process_is_alone(monkeypatch):
    assert place_under(BATCH, monkeypatch) == (0, 1, 0)


def test_the_first_of_several_selected_gpus_is_the_ranks(monkeypatch):
    assert place_under("FLAGS_selected_gpus=2,3", monkeypatch) == (0, 1, 2)


def test_launch_looks_its_gpus_up_among_the_visible_ones(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,2")
    monkeypatch.setattr(command, "set_device", (checked := []).append)
    (script := tmp_path / "script.py").write_text(
        "import os; print(os.getenv('FLAGS_selected_gpus'))"
    )

    def launch(gpus):
        monkeypatch.setattr(
            sys, "argv", ["launch", "--gpus", gpus, "--log_dir", f"{tmp_path}", f"{script}"]
        )
        return command._run(command._arguments())

    assert (launch("2,3"), checked) == (0, ["gpu:1"])
    assert [(tmp_path / f"workerlog.{rank}").read_text() for rank in (0, 1)] == ["1\n", "0\n"]
    with pytest.raises(ValueError, match="GPU 0 is not in CUDA_VISIBLE_DEVICES"):
        launch("0")


@pytest.mark.parametrize(
    ("name", "value", "error", "words"),
    [
        ("sharding", True, NotImplementedError, "not have sharding"),
        ("hybrid_configs", {"sep_degree": 2}, NotImplementedError, "sep_degree=2"),
        ("hybrid_configs", {"mp_degree": 2}, ValueError, "need 2 ranks, but the job has 1"),
    ],
)
def test_other_strategies_are_refused_by_name(name, value, error, words):
    setattr(strategy := fleet.DistributedStrategy(), name, value)
    with pytest.raises(error, match=words):
        fleet.init(is_collective=True, strategy=strategy)


def test_a_place_that_no_launcher_gave_is_refused():
    with pytest.raises(NotImplementedError, match="no parameter server"):
        fleet.init(fleet.UserDefinedRoleMaker(role=fleet.Role.SERVER))
    for join in (
        lambda: fleet.init(fleet.UserDefinedRoleMaker(True, current_id=1, worker_num=2)),
        lambda: oars.distributed.gloo_init_parallel_env(1, 2, ""),
        lambda: oars.distributed.rpc.init_rpc("second", 1, 2),
    ):
        with pytest.raises(RuntimeError, match="rank 0 of 1, not 1 of 2; start the processes"):
            join()


def test_a_topology():
    grid = fleet.CommunicateTopology(["data", "pipe", "model"], [2, 3, 2])
    assert (grid.get_coord(9), grid.get_rank_from_stage(9, pipe=2)) == ((1, 1, 1), 11)
    assert grid.get_comm_list("pipe") == [[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9, 11]]
    assert grid.get_axis_list("pipe", 1) == [2, 3, 8, 9]
    assert grid.get_fused_ranks(["data", "model"])[2] == [4, 5, 10, 11]


def test_a_scale_multiplies_summed_gradients():
    (x := oars.ones([1], requires_grad=True)).backward()
    fleet.utils.hybrid_parallel_util.fused_allreduce_gradients_with_group([x], None, scale=0.25)
    assert x.grad.item() == 0.25


def test_data_generators(monkeypatch, capsys):
    class Numbers(fleet.MultiSlotDataGenerator):
        def generate_sample(self, line):
            return lambda: [None, [(line.split()[0], [int(x) for x in line.split()[1:]])]]

        def generate_batch(self, samples):
            return lambda: reversed(samples)

    (generator := Numbers()).set_batch(2)
    monkeypatch.setattr(sys, "stdin", ["a 1", "a 2 3", "a 4"])
    generator.run_from_stdin()
    assert capsys.readouterr().out == "2 2 3\n1 1\n1 4\n"
    for line, words in [("b 1", "has the slots"), ("a", "a name and numbers")]:
        monkeypatch.setattr(sys, "stdin", [line])
        with pytest.raises(ValueError, match=words):
            generator.run_from_stdin()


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
