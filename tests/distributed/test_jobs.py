"""Real MPI processes."""

import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest

import oars
from tests.distributed.jobs import OARS, PROGRAMS, launch_command, mpiexec_command, run, succeed


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_collectives(ranks, tmp_path):
    assert succeed(launch_command(ranks, "collectives.py"), tmp_path) == "rank 0 is done\n"
    for rank in range(ranks):
        assert (tmp_path / "log" / f"workerlog.{rank}").read_text() == f"rank {rank} is done\n"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    succeed([*OARS, PROGRAMS / "train.py"], folder := tmp_path_factory.mktemp("alone"))
    return oars.load(folder / "weights.0", return_numpy=True)


@pytest.mark.parametrize(
    ("start", "ranks"), [(launch_command, 2), (launch_command, 4), (mpiexec_command, 2)]
)
def test_ranks_end_with_the_weights_of_one_process(start, ranks, alone, tmp_path):
    succeed(start(ranks, "train.py"), tmp_path)
    first, *others = (oars.load(tmp_path / f"weights.{n}", return_numpy=True) for n in range(ranks))
    for way, weights in alone.items():
        assert list(first[way]) == list(weights)
        for name, want in weights.items():
            np.testing.assert_allclose(first[way][name], want, 0, 1e-5, err_msg=f"{way}: {name}")
            assert all(np.array_equal(each[way][name], first[way][name]) for each in others)


def test_two_ranks_with_long_messages_and_split_models(tmp_path):
    programs = ["large", "sharded", "hybrid"]
    assert succeed(launch_command(2, "in_turn.py", *programs), tmp_path).split() == programs


def test_four_ranks_with_several_kinds_of_parallelism(tmp_path):
    """On NumPy, since each rank would compile the same kernels as the two above."""
    succeed(["env", "OARS_JIT=0", *launch_command(4, "hybrid.py")], tmp_path)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def assert_no_rank_is_left(folder):
    pids, deadline = [file.read_text() for file in folder.glob("pid.*")], time.monotonic() + 60
    while any(map(is_running, filter(None, pids))):
        assert time.monotonic() < deadline
        time.sleep(0.05)


FAILURES = {
    "raises": (1, "KeyError: 'the cause'"),
    "exits": (3, "rank 1 failed with status 3"),
    "is killed": (137, "rank 1 was killed by SIGKILL"),
    "vanishes": (1, "rank 1 ended without"),
    "returns": (1, "rank 1 "),
}


@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize("way", FAILURES)
def test_a_rank_that_fails_ends_the_job(way, when, tmp_path):
    done = run(launch_command(3, "fail.py", way, when), tmp_path)
    status, words = FAILURES[way]
    assert done.returncode == status, done.stderr
    assert words in done.stdout + done.stderr and "rank 1 " in done.stdout + done.stderr
    assert_no_rank_is_left(tmp_path)
    if when == "late":
        latest = oars.load(tmp_path / "latest.pdparams")
        assert (latest["weight"] == latest["step"]).all()


@pytest.mark.parametrize(
    ("way", "when"),
    [("raises", "early"), ("raises", "late"), ("exits", "late"), ("returns", "late")],
)
def test_so_it_does_under_mpiexec(way, when, tmp_path):
    done = run(mpiexec_command(2, "fail.py", way, when), tmp_path)
    assert done.returncode and re.search("rank 1 (of 2 failed|has ended)", done.stderr)
    assert_no_rank_is_left(tmp_path)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_ranks_end_with_their_launcher(name, tmp_path):
    command, variables = launch_command(2, "fail.py", "goes on", "late"), {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables) as launcher:
        while not (tmp_path / "latest.pdparams").exists():
            assert launcher.poll() is None
            time.sleep(0.05)
        launcher.send_signal(getattr(signal, name))
    assert launcher.returncode
    assert_no_rank_is_left(tmp_path)


def test_spawn(tmp_path):
    assert succeed([*OARS, PROGRAMS / "spawned.py"], tmp_path) == "spawned\n"


def test_ranks_share_out_the_cores_and_get_their_arguments(tmp_path):
    (script := tmp_path / "a script é.py").write_text(
        "import os, sys; print(os.environ['OMP_NUM_THREADS'], sys.argv[1:])"
    )
    # As under `srun -n 1`, whose rank and allocation are not the launcher's to pass on.
    settings = ["env", "-uOMP_NUM_THREADS", "SLURM_JOBID=1", "PMI_RANK=0"]
    succeed([*settings, *launch_command(2, script, "-n", ":", "a b")], tmp_path)
    threads, arguments = (tmp_path / "log" / "workerlog.1").read_text().split(" ", 1)
    assert 1 <= int(threads) <= max(os.cpu_count() // 2, 1)
    assert arguments == "['-n', ':', 'a b']\n"


def test_variables_without_a_job_behind_them_are_an_error(tmp_path):
    code = "import paddle; paddle.distributed.init_parallel_env()"
    done = run(["env", "PADDLE_TRAINERS_NUM=2", "UCX_NET_DEVICES=lo", *OARS, "-c", code], tmp_path)
    assert "rank 0 of 2, but MPI has rank 0 of 1" in done.stderr
