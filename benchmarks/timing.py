"""What the benchmarks share."""

import os
import statistics
import time


def clean_environment(**extra):
    """Without OPENBLAS_* overrides, which would slow NumPy and flatter oars."""
    return {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | extra


def seconds(call, budget=0.4):
    """The median of at least five calls, after one to warm up."""
    call()
    times = []
    while len(times) < 5 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
