"""Runs one rank of a Job, and records how it ends. It is run by path, so as not to import oars."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def take_share_of_cores(rank: int, size: int) -> int:
    can_pin = hasattr(os, "sched_setaffinity")
    cores = sorted(os.sched_getaffinity(0)) if can_pin else list(range(os.cpu_count() or 1))
    count = len(cores) // size
    if can_pin and count:
        os.sched_setaffinity(0, cores[rank * count :][:count])
    return max(count, 1)


def variables(rank: int, size: int, gpus: str) -> dict[str, str]:
    threads = take_share_of_cores(rank, size)
    own = {"PADDLE_TRAINER_ID": rank, "PADDLE_LOCAL_RANK": rank, "PADDLE_RANK_IN_NODE": rank}
    own |= {"PADDLE_TRAINERS_NUM": size, "PADDLE_LOCAL_SIZE": size, "PYTHONUNBUFFERED": 1}
    if gpus:
        own["FLAGS_selected_gpus"] = int(gpus.split(",")[rank])
    given = {"OMP_NUM_THREADS": str(threads), **os.environ}
    return given | {name: str(value) for name, value in own.items()}


def is_wanted(orders: Path, launcher: int) -> bool:
    if os.name == "posix":
        try:
            os.kill(launcher, 0)
        except OSError:
            return False
    return orders.exists()


def main() -> None:
    orders = Path(os.environ["OARS_JOB_FOLDER"], "running")
    launcher, size, gpus, log_dir, *command = map(os.fsdecode, orders.read_bytes().split(b"\0"))
    # Open MPI's comes first: it passes on the PMI_RANK of an srun that started the launcher.
    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK") or 0)
    rank %= int(size)
    log = Path(log_dir, f"workerlog.{rank}").open("ab") if log_dir else None  # noqa: SIM115
    for name in ("SIGINT", "SIGTERM", "SIGQUIT", "SIGHUP"):
        signal.signal(getattr(signal, name, signal.SIGTERM), lambda *_: sys.exit(0))
    settings = variables(rank, int(size), gpus)
    # The rank inherits its connection to mpiexec.
    child = subprocess.Popen(command, env=settings, stdout=log, stderr=log, close_fds=False)
    try:
        while child.returncode is None and is_wanted(orders, int(launcher)):
            try:
                child.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
            (draft := orders.with_name(f"{rank}.draft")).write_text(str(child.returncode))
            draft.replace(draft.with_suffix(".status"))
    finally:
        child.kill()


if __name__ == "__main__":
    main()
