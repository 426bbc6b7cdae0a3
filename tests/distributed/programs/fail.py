"""Rank 1 fails in the way that is named, while rank 0 saves checkpoints and the rest wait."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

import paddle
import paddle.distributed as dist


def fail(way):
    if way == "raises":
        raise KeyError("the cause")
    if way == "is killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if way == "vanishes":
        os._exit(0)
    sys.exit(3 if way == "exits" else 0)


way, when = sys.argv[1:]
Path(f"pid.{dist.get_rank()}").write_text(str(os.getpid()))
if when == "early" and dist.get_rank() == 1:
    fail(way)
dist.init_parallel_env()
for step in itertools.count():
    if dist.get_rank() == 0:
        paddle.save({"weight": paddle.full([200_000], step), "step": step}, "latest.pdparams")
    elif step == 2 and dist.get_rank() == 1 and way != "goes on":
        time.sleep(0.002)
        fail(way)
    dist.barrier()
