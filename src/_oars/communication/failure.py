"""Ends the whole job when this rank fails, since the others would wait for it for ever."""

import os
import signal
import sys
import time
from typing import NoReturn

from _oars.utils import environment
from _oars.utils.background_writes import finish_writes

_FORWARDING_SECONDS = 1  # once it hears of a failure, mpiexec drops output that it has yet to read


def end_job(status: int) -> NoReturn:
    finish_writes()
    print(f"oars: rank {environment.rank()} of {environment.size()} failed", file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    if environment.JOB_FOLDER not in os.environ:
        time.sleep(_FORWARDING_SECONDS)
        if (mpi := sys.modules.get("mpi4py.MPI")) and mpi.Is_initialized():
            mpi.COMM_WORLD.Abort(status)
        # Before MPI has started, mpiexec takes only a signal for a failure.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    os._exit(status)  # MPI's own exit would wait for the others
