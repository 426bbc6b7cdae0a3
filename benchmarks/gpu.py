"""Times the formulas on a GPU beside PyTorch and JAX, and lists oars's kernels.

python benchmarks/gpu.py PEERS_PYTHON [size]

The peers need their CUDA builds. At the default size a float32 operand takes 1 GiB. Each kernel's
bandwidth is given as a share of a device-to-device copy's.
"""

import json
import subprocess
import sys

from formulas import FORMULAS, arrays
from libraries import jax_library, tape_library
from timing import clean_environment, seconds


def jax_on_gpu():
    import jax

    jax.devices("gpu")  # raises, rather than fall back to the CPU
    return jax_library()


ENTRIES = {
    "oars": lambda: tape_library("oars", on_gpu=True),
    "PyTorch": lambda: tape_library("torch", on_gpu=True),
    "torch.compile": lambda: tape_library("torch", on_gpu=True, always_compiles=True),
    "JAX": jax_on_gpu,
}


def measure(entry, size):
    prepare = ENTRIES[entry]()
    return [seconds(prepare(each, arrays(each, size))) for each in FORMULAS.values()]


def copy_bandwidth(size):
    """Bytes read and written in a nanosecond."""
    import cupy

    source, target = (cupy.empty(16 * size * size, cupy.uint8) for _ in range(2))

    def copy():
        cupy.copyto(target, source)
        cupy.cuda.Device(0).synchronize()

    return 2 * source.size / seconds(copy) / 1e9


def list_kernels(size):
    from oars.profiler import Profiler

    prepare, peak = ENTRIES["oars"](), copy_bandwidth(size)
    print(f"A copy moves {peak:.0f} GB/s.")
    for name, formula in FORMULAS.items():
        (call := prepare(formula, arrays(formula, size)))()
        with Profiler() as profiler:
            call()
        print(name)
        for event in sorted(profiler.events, key=lambda each: -each.duration)[:4]:
            share = event.bytes / event.duration / peak
            print(f"  {event.duration / 1e6:8.3f} ms  {share:4.0%} of a copy  {event.name}")


def main(peers_python, size="8192"):
    times = {}
    for entry in ENTRIES:
        python = sys.executable if entry == "oars" else peers_python
        command = [python, __file__, "--measure", entry, size]
        output = subprocess.check_output(command, env=clean_environment(), text=True)
        times[entry] = json.loads(output.splitlines()[-1])
    print(f"| Formula, ms | {' | '.join(ENTRIES)} |\n|---|{'--:|' * len(ENTRIES)}")
    for name, row in zip(FORMULAS, zip(*times.values())):
        print(f"| {name} | {' | '.join(f'{each * 1e3:.3f}' for each in row)} |")
    list_kernels(int(size))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2], int(sys.argv[3]))))
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
