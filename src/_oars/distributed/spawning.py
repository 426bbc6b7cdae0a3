"""`spawn`: a function in several processes of this machine."""

from __future__ import annotations

import multiprocessing
import multiprocessing.spawn
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from _oars.communication.failure import end_job
from _oars.distributed.launch.job import Job, chosen_gpus
from _oars.utils import environment

_IGNORED = {"start_method", "backend", "started_port", "print_config", "use_paddlecloud"}
_CHILD = "from _oars.distributed.spawning import serve; serve()"


class SpawnContext:
    """Once it has been joined, each of `return_queues` holds what a rank returned."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.return_queues: list[SimpleQueue[Any]] = [SimpleQueue() for _ in range(job.size)]

    def join(self, timeout: float | None = None) -> bool:
        """Whether all have ended. If one failed, the others are stopped and this raises."""
        job = self._job
        if not job.wait(timeout):
            return False
        if (failure := job.failure) is not None:
            report = job.folder / f"{failure.rank}.error"
            details = f"\n\n{report.read_text('utf-8')}" if report.exists() else ""
            raise RuntimeError(f"spawn: {failure}{details}")
        for rank, queue in enumerate(self.return_queues):
            if (result := job.folder / f"{rank}.result").exists():
                queue.put(pickle.loads(result.read_bytes()))
                result.unlink()
        return True


def spawn(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> SpawnContext:
    """Call `func` with `args` in new processes of this machine, which are the ranks of a job.

    Both are pickled, and the main module is imported anew, as by `multiprocessing`.

    Args:
        nprocs: How many; by default one for each GPU, or else for each core.
        join: Whether to wait for them. Otherwise the result's `join` does.
        daemon: It changes nothing: the ranks always end with this process.
        **options: `gpus`, such as "2,3", and `log_dir`, for each rank's output.
    """
    if unknown := sorted(options.keys() - _IGNORED - {"gpus", "log_dir"}):
        raise ValueError(f"spawn: option {unknown[0]!r} is not supported; ranks are all local")
    gpus = chosen_gpus(options.get("gpus"))
    if nprocs == -1:
        nprocs = len(gpus) or int(os.environ.get("CPU_NUM") or os.cpu_count() or 1)
    setting = multiprocessing.spawn.get_preparation_data("rank")
    del setting["authkey"]  # it refuses to be pickled
    call = pickle.dumps((setting, pickle.dumps((func, args))))
    command = [sys.executable, "-c", _CHILD]
    context = SpawnContext(Job(command, nprocs, gpus, options.get("log_dir"), call))
    if join:
        context.join()
    return context


def serve() -> None:
    """One rank's life."""
    folder, process = Path(os.environ[environment.JOB_FOLDER]), multiprocessing.current_process()
    try:
        setting, call = pickle.loads((folder / "input").read_bytes())
        # With this, a main module that spawns again while it is imported gets the usual error.
        vars(process)["_inheriting"] = True
        multiprocessing.spawn.prepare(setting)
        del vars(process)["_inheriting"]
        function, args = pickle.loads(call)
        (folder / f"{environment.rank()}.result").write_bytes(pickle.dumps(function(*args)))
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            (folder / f"{environment.rank()}.error").write_text(traceback.format_exc(), "utf-8")
            end_job(1)
