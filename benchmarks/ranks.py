"""Trains ResNet-18 in one rank and in two, each on one core, and estimates larger jobs.

python benchmarks/ranks.py [batch] [side]

Each rank has its own batch of images, so the work grows with the job. A figure is the median step
of the best of three alternating rounds.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

from timing import clean_environment

ROUNDS, STEPS = 3, 10
MESSAGE_BYTES = 1 << 20  # the most that DataParallel sums at once
LINKS = {"1 Gb/s": (1e9 / 8, 50e-6), "10 Gb/s": (1e10 / 8, 20e-6), "100 Gb/s": (1e11 / 8, 2e-6)}


def measure(batch, side):
    import oars

    dist = oars.distributed
    if dist.get_world_size() == 1:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    dist.init_parallel_env()
    model = oars.DataParallel(oars.jit.to_static(oars.vision.models.resnet18()))
    optimizer = oars.optimizer.Momentum(1e-3, parameters=model.parameters())
    images, labels = oars.randn([batch, 3, side, side]), oars.randint(0, 1000, [batch])
    times = []
    for _ in range(2 + STEPS):
        start = time.perf_counter()
        oars.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
        times.append(time.perf_counter() - start)
    size = sum(4 * each.size for each in model.parameters() if not each.stop_gradient)
    print(json.dumps([statistics.median(times[2:]), size]))


def in_job(ranks, batch, side):
    launch = [sys.executable, "-m", "oars", "-m", "paddle.distributed.launch"]
    with tempfile.TemporaryDirectory() as logs:
        options = ["--nproc_per_node", str(ranks), "--log_dir", logs]
        command = [*launch, *options, __file__, "--measure", batch, side]
        variables = clean_environment(OARS_NUM_THREADS="1", OMP_NUM_THREADS="1")
        return json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])


def exchange_seconds(machines, size, bandwidth, latency):
    """Each message is halved down a tree and gathered back, so a rank sends its bytes twice."""
    hops = 2 * (machines - 1).bit_length() * size / MESSAGE_BYTES
    return 2 * (machines - 1) / machines * size / bandwidth + hops * latency


def main(batch="8", side="224"):
    rounds = [[in_job(ranks, batch, side) for ranks in (1, 2)] for _ in range(ROUNDS)]
    (one, size), (two, _) = map(min, zip(*rounds))
    print(f"One rank: {one * 1e3:.0f} ms a step, {int(batch) / one:.2f} samples/s")
    print(f"Two ranks: {two * 1e3:.0f} ms a step, {2 * int(batch) / two:.2f} samples/s")
    print(f"Speed-up: {2 * one / two:.2f}; gradients: {size / 1e6:.1f} MB")
    print("| Link, with its latency | 8 machines | 64 machines |\n|---|--:|--:|")
    for name, link in LINKS.items():
        cells = [f"{n * one / (two + exchange_seconds(n, size, *link)):.1f}" for n in (8, 64)]
        print(f"| {name}, {link[1] * 1e6:.0f} µs | {' | '.join(cells)} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*map(int, sys.argv[2:]))
    else:
        main(*sys.argv[1:])
