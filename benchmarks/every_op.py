"""Times every row of the op table, and its gradient, beside Paddle and PyTorch, at three sizes.

python -m benchmarks.every_op PEERS_PYTHON [--usage TSV] [--only PATTERN ...]

A row's first sample is the tiny size. Its sizes are then multiplied until the inputs and results
have about 100,000 elements, and a million. A peer counts only where a function of the same name
gives the same result, and not a view where oars gives a copy. The libraries take turns, each
in a process of its own.
"""

import argparse
import csv
import fnmatch
import itertools
import math
import multiprocessing.connection
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import oars.testing

import oars
from benchmarks.op_worker import find, flat, with_tensors
from benchmarks.timing import clean_environment
from tests.ops.table import Draw, all_cases

SIZES = {"tiny": None, "usual": 10**5, "large": 10**6}
HOMES = "", "nn.functional.", "linalg.", "fft.", "signal.", "vision.ops.", "Tensor."
COMMON = 5  # files that use a name
PATIENCE = 10  # seconds
SLOWEST = 0.05  # seconds at one size, beyond which the next is left out


class Scaled(Draw):
    """Multiplies every size but 1, or else only the first. A convolution's kernel stays."""

    def __init__(self, dtype, factor, is_whole, has_kernel):
        super().__init__(dtype)
        self.factor, self.is_whole, self.has_kernel = factor, is_whole, has_kernel

    def __call__(self, *shape, **limits):
        is_kernel = self.has_kernel and len(shape) > 2 and max(shape[2:]) <= 3
        scaled = len(shape) if self.is_whole and not is_kernel else 2 if self.is_whole else 1
        shape = [n * self.factor if n > 1 and axis < scaled else n for axis, n in enumerate(shape)]
        # Only one sample is wanted, and another may grow much faster.
        return super().__call__(*(shape if math.prod(shape) < 4e6 else [1]), **limits)


def path_of(op):
    paths = (home + getattr(op, "__name__", "") for home in HOMES)
    return next((path for path in paths if find(oars, path) is op), None)


def elements(case, sample):
    with oars.testing.jit("0"):
        args, kwargs = with_tensors(oars, (sample.args, sample.kwargs))
        tensors = flat([args, kwargs, case.op(*args, **kwargs)])
    return sum(int(x.size) for x in tensors if isinstance(x, oars.Tensor))


def calls_of(case):
    """The arguments at each size that some way of scaling some sample reaches."""
    dtype = next((each for each in ("float32", "int64") if each in case.dtypes), case.dtypes[0])

    def sample(number, factor, is_whole):
        draw = Scaled(dtype, factor, is_whole, "conv" in case.name)
        return next(itertools.islice(case.samples(draw), number, None))

    for is_whole, number in itertools.product((True, False), range(3)):
        try:
            few, more = (elements(case, sample(number, factor, is_whole)) for factor in (2, 4))
        except Exception:
            continue
        if more >= 1.8 * few > 0:
            power = math.log2(more / few)
            factors = [round(4 * (n / more) ** (1 / power)) if n else 1 for n in SIZES.values()]
            return {size: sample(number, max(n, 1), is_whole) for size, n in zip(SIZES, factors)}
    return {"tiny": sample(0, 1, True)}


class Worker:
    def __init__(self, library, python):
        self.command, self.process = (
            [python, Path(__file__).with_name("op_worker.py"), library],
            None,
        )

    def ask(self, *request):
        """None if the library refuses, crashes or hangs."""
        if self.process is None:
            self.pipe, theirs = multiprocessing.Pipe()
            self.process = subprocess.Popen(
                [*self.command, str(theirs.fileno())],
                env=clean_environment(),
                pass_fds=[theirs.fileno()],
                stderr=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
            theirs.close()
            self.pipe.recv()
        try:
            self.pipe.send(request)
            if self.pipe.poll(PATIENCE):
                return self.pipe.recv()
        except (EOFError, OSError):
            pass
        self.process.kill()
        self.process = None
        return None


def agree(ours, theirs):
    return len(ours) == len(theirs) and all(
        x.shape == y.shape and np.allclose(x, y, 1e-2, 1e-3, equal_nan=True)
        for x, y in zip(ours, theirs)
    )


def does_the_same(ours, theirs):
    return theirs and theirs.shapes == ours.shapes and theirs.is_view <= ours.is_view


def measure(case, path, workers):
    """A row for each size, and for the gradient: ours, the best peer's, and our extra memory."""
    calls = calls_of(case)
    for gradient in (False, True)[: 1 + bool(case.order)]:
        peers = None
        for size, sample in calls.items():
            request = path, sample.args, sample.kwargs, gradient
            if not (ours := workers["oars"].ask(*request)):
                break
            found = {
                name: workers[name].ask(*request)
                for name in ("paddle", "torch")
                if peers is None or name in peers
            }
            if peers is None:
                peers = [
                    name for name, each in found.items() if each and agree(ours.values, each.values)
                ]
            times = {name: found[name].time for name in peers if does_the_same(ours, found[name])}
            yield f"{case.name}{'_grad' * gradient}", size, ours.time, times, ours.memory
            if max([ours.time, *times.values()]) > SLOWEST:
                break


def report(rows, uses):
    ratios = [
        (min(times.values()) / ours, uses.get(path, 0), *row)
        for path, *row in rows
        for ours, times in [row[2:4]]
        if times
    ]
    print(
        "\n| Size | Timed | Geometric mean | By use | Under 0.7 | In common use |\n|---|"
        + "--:|" * 5
    )
    for size in SIZES:
        if own := [each[:2] for each in ratios if each[3] == size]:
            mean = statistics.geometric_mean(ratio for ratio, _ in own)
            weighted = math.exp(
                statistics.fmean([math.log(r) for r, _ in own], [1 + n for _, n in own])
            )
            slow = [used for ratio, used in own if ratio < 0.7]
            cells = (
                size,
                len(own),
                f"{mean:.2f}",
                f"{weighted:.2f}",
                len(slow),
                sum(used >= COMMON for used in slow),
            )
            print("|", " | ".join(map(str, cells)), "|")
    print("\nUnder 0.7 of the fastest peer, by use (files that use it; microseconds):")
    for ratio, used, name, size, ours, times, _ in sorted(ratios, key=lambda x: (-x[1], x[0])):
        if ratio < 0.7:
            peers = ", ".join(f"{peer} {time * 1e6:.0f}" for peer, time in times.items())
            print(f"{ratio:5.2f} {name} {size} ({used}): {ours * 1e6:.0f}; {peers}")
    print("\nGrowth beyond the job's:")
    usual = {name: ratio for ratio, _, name, size, *_ in ratios if size == "usual"}
    for ratio, _, name, size, *_ in ratios:
        if size == "large" and ratio < min(usual.get(name, 0) / 3, 1):
            print(f"{name}: from {usual[name]:.2f} to {ratio:.2f} of the fastest peer")
    for _, name, size, _, _, memory in rows:
        if size == "large" and memory > 16 * 4 * SIZES[size]:
            print(f"{name}: {memory >> 20} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peers_python")
    parser.add_argument(
        "--usage", type=Path, help="a table of names and of the files that use each"
    )
    parser.add_argument("--only", nargs="*", default=["*"], metavar="PATTERN")
    args = parser.parse_args()
    uses = {}
    if args.usage:
        with args.usage.open(encoding="utf-8") as file:
            table = csv.DictReader(file, delimiter="\t")
            uses = {
                row["name"].removeprefix("paddle."): int(row["number_of_files"]) for row in table
            }
    pythons = {"oars": sys.executable, "paddle": args.peers_python, "torch": args.peers_python}
    workers, rows = {name: Worker(name, python) for name, python in pythons.items()}, []
    for case in all_cases():
        if (path := path_of(case.op)) and any(
            fnmatch.fnmatch(case.name, each) for each in args.only
        ):
            rows += [(path, *row) for row in measure(case, path, workers)]
    report(rows, uses)


if __name__ == "__main__":
    main()
