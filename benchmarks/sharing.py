"""How oars shares a machine: the speed that two processes keep, and what an idle one uses.

python benchmarks/sharing.py

Each process takes every core. A figure is the slower one's steps per second as a share of a lone
process's, the median of three rounds.
"""

import contextlib
import statistics
import subprocess
import sys
import time

from networks import NETWORKS, Library
from timing import clean_environment

ROUNDS, SECONDS = 3, 2


def serve(name):
    """Runs the network for each line that comes in, and answers with its steps per second."""
    step = NETWORKS[name](Library("oars", True))
    step(), step()
    print("ready", flush=True)
    for _ in sys.stdin:
        start, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS:
            step()
            steps += 1
        print(steps / elapsed, flush=True)


def slowest_rate(processes):
    for process in processes:
        print(file=process.stdin, flush=True)
    return min(float(process.stdout.readline()) for process in processes)


def share_kept(name):
    command = [sys.executable, __file__, name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        pair = [
            stack.enter_context(subprocess.Popen(command, env=clean_environment(), **pipes))
            for _ in range(2)
        ]
        for process in pair:
            process.stdout.readline()
        return statistics.median(slowest_rate(pair) / slowest_rate(pair[:1]) for _ in range(ROUNDS))


def idle_milliseconds():
    """Processor time over all threads, in the first second after work and in the next five."""
    NETWORKS["MLP, training"](Library("oars", True))()
    for pause in (1, 5):
        before = time.process_time()
        time.sleep(pause)
        yield (time.process_time() - before) * 1e3


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1])
    else:
        for name in NETWORKS:
            print(f"{name}: {share_kept(name):.0%}", flush=True)
        print(
            "idle: {:.1f} ms in the first second, {:.1f} in five more".format(*idle_milliseconds())
        )
