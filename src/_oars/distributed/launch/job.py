"""Starts ranks under mpiexec, and watches them through files in a private folder.

mpiexec alone would not say which rank failed, and waits for ever on one that ends before joining.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from _oars.device import cuda
from _oars.utils.environment import JOB_FOLDER

_GRACE_SECONDS = 3
_ON_THIS_MACHINE = {  # MPICH's settings, and Open MPI's
    "UCX_NET_DEVICES": "lo",
    "FI_TCP_IFACE": "lo",
    "FI_SOCKETS_IFACE": "lo",
    "HYDRA_RMK": "user",  # within a Slurm job, mpiexec would use all of its machines
    "HYDRA_LAUNCHER": "fork",
    "OMPI_MCA_ras": "^slurm",
    "OMPI_MCA_plm": "^slurm",
    "PRTE_MCA_ras": "^slurm",
    "PRTE_MCA_plm": "^slurm",
    "OMPI_MCA_btl": "^tcp",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


class Failure(NamedTuple):
    rank: int
    status: int  # negative for a signal

    def __str__(self) -> str:
        if self.status < 0:
            return f"rank {self.rank} was killed by {signal.Signals(-self.status).name}"
        if self.status:
            return f"rank {self.rank} failed with status {self.status}"
        return f"rank {self.rank} ended without joining the others, or without leaving them"


def chosen_gpus(listed: str | None) -> list[int]:
    """The indices of the GPUs that a user lists, or of all. CUDA_VISIBLE_DEVICES names them as the
    user does, and a process counts them from 0."""
    if not listed:
        return list(range(cuda.device_count()))
    names = [name.strip() for name in listed.split(",")]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES", "all")) == "all":
        return list(map(int, names))
    labels = [label.strip() for label in visible.split(",")]
    if hidden := [name for name in names if name not in labels]:
        raise ValueError(f"GPU {hidden[0]} is not in CUDA_VISIBLE_DEVICES, which is {visible!r}")
    return list(map(labels.index, names))


def _mpiexec() -> str:
    """MPICH's gforker is for one machine, and unlike its usual launcher it opens no port."""
    for folder in (sysconfig.get_path("scripts"), None):
        for name in ("mpiexec.gforker", "mpiexec") if folder else ("mpiexec",):
            if found := shutil.which(name, path=folder):
                return found
    raise FileNotFoundError(
        "there is no mpiexec: pip install '.[distributed]' in a clone of oars, or "
        "pip install mpi4py mpich"
    )


def _stop(process: subprocess.Popen, folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        (folder / "running").unlink()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def _clean_up(process: subprocess.Popen, folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        _stop(process, folder)
        shutil.rmtree(folder, ignore_errors=True)


class Job:
    """The ranks end when this object or this process does. They can read `input` in its folder."""

    def __init__(
        self,
        command: Sequence[str],
        size: int,
        gpus: Sequence[int],
        log_dir: str | None,
        input: bytes = b"",
    ) -> None:
        if size < 1 or 0 < len(gpus) < size:
            limit = f" and at most {len(gpus)}, the number of GPUs" if gpus else ""
            raise ValueError(f"the number of ranks must be at least 1{limit}; got {size}")
        launcher = [_mpiexec(), "-n", str(size)] if size > 1 else []
        for rank in range(size if log_dir else 0):
            os.makedirs(log_dir or "", exist_ok=True)
            Path(log_dir or "", f"workerlog.{rank}").touch()
        self.size, self.folder = size, Path(tempfile.mkdtemp(prefix="oars-job-"))
        self.failure: Failure | None = None
        (self.folder / "input").write_bytes(input)
        # A file, since mpiexec would read some of a script's arguments as its own.
        orders = [os.getpid(), size, ",".join(map(str, gpus)), log_dir or "", *command]
        (self.folder / "running").write_bytes(b"\0".join(os.fsencode(str(x)) for x in orders))
        watcher = [sys.executable, "-IS", str(Path(__file__).with_name("watcher.py"))]
        variables = _ON_THIS_MACHINE | dict(os.environ) | {JOB_FOLDER: str(self.folder)}
        self._process = subprocess.Popen(
            launcher + watcher, env=variables, stdin=subprocess.DEVNULL
        )
        weakref.finalize(self, _clean_up, self._process, self.folder, os.getpid())

    def wait(self, timeout: float | None) -> bool:
        """Whether the job is over. If it failed, `failure` then names the first rank that did."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while self.failure is None:
            has_ended = self._process.poll() is not None
            self.failure = self._first_failure(has_ended)
            if has_ended or self.failure:
                break
            if deadline is not None and time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        _stop(self._process, self.folder)
        return True

    def _first_failure(self, has_ended: bool) -> Failure | None:
        reports = sorted(self.folder.glob("*.status"), key=lambda path: path.stat().st_mtime_ns)
        statuses = {int(path.stem): int(path.read_text()) for path in reports}
        any_joined = any(self.folder.glob("*.joined"))
        for rank, status in statuses.items():
            if status or (any_joined and not (self.folder / f"{rank}.left").exists()):
                return Failure(rank, status)
        missing = sorted(set(range(self.size)) - set(statuses)) if has_ended else []
        return Failure(missing[0], self._process.returncode or 1) if missing else None
