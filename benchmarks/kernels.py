"""Lists each compiled network's costliest kernels, against what this machine can do at best.

python benchmarks/kernels.py [how many]

A product is held against the measured peak of multiply-adds, and any other kernel against the
bandwidth of a copy that fits the last-level cache.
"""

import sys
from collections import defaultdict

import numpy as np
from networks import NETWORKS, Library
from timing import seconds

import oars
from _oars.engine.compiler import memory
from _oars.engine.compiler.ir import Function
from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.loops import SIGNATURE
from _oars.engine.compiler.target import host
from _oars.engine.compiler.vectors import Variable, VectorBuilder
from _oars.engine.core.lanes import F32
from _oars.engine.core.threads import thread_count
from _oars.engine.devices.cpu.threads import launcher

CHAINS, LENGTH, STEPS = 12, 100_000, 10


def peak_flops():
    """Of independent chains of multiply-adds that never leave the registers."""
    f, width = Function(host(), SIGNATURE), host().vector_bytes // 4
    b, data = VectorBuilder(f), f.load("ptr", "%buffers")
    with b.lanes(width):
        x = memory.load_row(b, data, F32)
        chains = [Variable(b, x + n) for n in range(CHAINS)]
        with f.loop(0, LENGTH):
            for chain in chains:
                chain.set(b.multiply_add(x, x, chain.get()))
        memory.store_row(b, f.element("float", data, width), sum(each.get() for each in chains))
    b.finish()
    code, tasks = Code(str(f), "kernel"), 8 * thread_count()
    job, room = np.array([code.address, tasks]), np.zeros(2 * width, "float32")
    return 2 * width * CHAINS * LENGTH * tasks / seconds(lambda: launcher()(job, room))


def copy_bandwidth():
    x = oars.ones([1 << 20])
    return 8 * x.size / seconds(x.clone)


def main(count="6"):
    for name, make in NETWORKS.items():
        step, flops, bandwidth = make(Library("oars", True)), peak_flops(), copy_bandwidth()
        whole = seconds(step)
        with oars.profiler.Profiler() as profiler:
            for _ in range(STEPS):
                step()
        kernels = defaultdict(lambda: np.zeros(3))
        for event in profiler.events:
            kernels[event.name] += (
                np.array([event.duration / 1e9, event.flops, event.bytes]) / STEPS
            )
        busy, work, _ = sum(kernels.values())
        print(f"\n{name}: {whole * 1e3:.3g} ms, {work / whole / flops:.0%} of the peak")
        print(f"(peak {flops / 1e9:.0f} GFLOP/s, copy {bandwidth / 1e9:.0f} GB/s)")
        costliest = sorted(kernels.items(), key=lambda item: -item[1][0])[: int(count)]
        for kernel, (time, work, moved) in costliest:
            rate = (
                f"{work / time / flops:4.0%} of peak"
                if work
                else f"{moved / time / bandwidth:4.0%} of copy"
            )
            print(f"{time / busy:6.1%}  {rate}  {kernel}")


if __name__ == "__main__":
    main(*sys.argv[1:])
