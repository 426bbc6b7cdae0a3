"""Runs a script in several processes of this machine. For several machines, use mpiexec or srun."""

import argparse
import os
import signal
import sys
from pathlib import Path

from _oars.device.selection import set_device
from _oars.distributed.launch.job import Job, chosen_gpus

_TAIL_BYTES = 4000


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("paddle.distributed.launch", description=__doc__)
    add = parser.add_argument
    add("--nproc_per_node", type=int, help="how many ranks; by default, one for each GPU, or one")
    add("--devices", "--gpus", help="a GPU for each rank, as CUDA_VISIBLE_DEVICES would name them")
    add("--log_dir", default="log", help="where workerlog.N goes, for each rank N")
    add("--log_overwrite", type=lambda text: text.lower() in ("1", "true"), help="do not append")
    add("--nnodes", default="1", help="only 1")
    add("--ips", default="", help="only this machine")
    add("--run_mode", choices=["collective"])
    for ignored in ("master", "rank", "job_id", "host", "start_port", "log_level"):
        add(f"--{ignored}", help="has no effect")
    add("script")
    add("args", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.nnodes != "1" or "," in arguments.ips:
        parser.error("for several machines, run `python -m oars SCRIPT` under mpiexec or srun")
    if not os.path.exists(arguments.script):
        parser.error(f"there is no script at {arguments.script!r}")
    return arguments


def _run(arguments: argparse.Namespace) -> int:
    gpus = chosen_gpus(arguments.devices)
    if arguments.devices:
        set_device(f"gpu:{gpus[0]}")  # for its error
    size = len(gpus) or 1 if arguments.nproc_per_node is None else arguments.nproc_per_node
    logs = [Path(arguments.log_dir, f"workerlog.{rank}") for rank in range(size)]
    for log in logs if arguments.log_overwrite else ():
        log.unlink(missing_ok=True)
    starts = [log.stat().st_size if log.exists() else 0 for log in logs]
    command = [sys.executable, "-m", "oars", arguments.script, *arguments.args]
    job, is_over = Job(command, size, gpus, arguments.log_dir), False
    with logs[0].open("rb") as shown:
        shown.seek(starts[0])
        while not is_over:
            is_over = job.wait(0.1)
            sys.stdout.buffer.write(shown.read())
            sys.stdout.flush()
    if (failure := job.failure) is None:
        return 0
    if failure.rank:
        with logs[failure.rank].open("rb") as failed:
            failed.seek(max(starts[failure.rank], logs[failure.rank].stat().st_size - _TAIL_BYTES))
            sys.stderr.buffer.write(failed.read())
    print(f"launch: {failure}; its log is {logs[failure.rank]}", file=sys.stderr)
    return 128 - failure.status if failure.status < 0 else failure.status or 1


def main() -> None:
    """Run the script that the command line names in several processes of this machine.

    `python -m oars -m paddle.distributed.launch --help` lists the options.
    """
    arguments = _arguments()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(_run(arguments))
    except (ValueError, OSError) as error:
        sys.exit(f"launch: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
