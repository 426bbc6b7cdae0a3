"""Starts the files in programs/ as real MPI jobs."""

import subprocess
import sys
import sysconfig
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
OARS = [sys.executable, "-m", "oars"]


def run(command, folder):
    command = list(map(str, command))
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240)


def launch_command(ranks, program, *args):
    launcher = [*OARS, "-m", "paddle.distributed.launch", "--nproc_per_node", str(ranks)]
    return [*launcher, PROGRAMS / program, *args]


def mpiexec_command(ranks, program, *args):
    mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec")
    local = ["-iface", "lo", "-genv", "UCX_NET_DEVICES", "lo"]
    if mpiexec.with_name("ompi_info").exists():
        local = ["--map-by", ":oversubscribe", "--mca", "btl", "^tcp", "-x", "UCX_NET_DEVICES=lo"]
    return [mpiexec, *local, "-n", ranks, *OARS, PROGRAMS / program, *args]


def succeed(command, folder):
    done = run(command, folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
