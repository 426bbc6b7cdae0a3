"""Times formulas and networks on a GPU beside PyTorch and JAX, and lists oars's kernels.

python benchmarks/gpu.py PEERS_PYTHON [size]

The peers need their CUDA builds. At the default size a float32 operand takes 1 GiB. Each kernel's
bandwidth is given as a share of a device-to-device copy's.
"""

import json
import subprocess
import sys

from formulas import FORMULAS, arrays
from libraries import jax_library, tape_library
from networks import NETWORKS, Library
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


NETWORK_ENTRIES = {
    "oars, compiled": ("oars", True),
    "oars, eager": ("oars", False),
    "oars, compiled, no cuDNN": ("oars", True),
    "PyTorch, compiled": ("torch", True),
    "PyTorch, eager": ("torch", False),
}


def time_networks(entry, size):
    lib = Library(*NETWORK_ENTRIES[entry])
    lib.xp.set_default_device("cuda")
    if lib.is_torch:
        lib.xp.backends.cudnn.allow_tf32 = False  # oars keeps float32's precision
    elif "no cuDNN" in entry:
        lib.xp.CUDAPlace(0).device.cudnn = None
    steps = (make(Library(*NETWORK_ENTRIES[entry])) for make in NETWORKS.values())
    return [seconds(lambda step=step: (step(), lib.xp.cuda.synchronize())) for step in steps]


def time_formulas(entry, size):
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


def print_table(title, rows, entries, measure, peers_python, size):
    times = {}
    for entry in entries:
        python = sys.executable if entry.startswith("oars") else peers_python
        command = [python, __file__, "--measure", measure.__name__, entry, size]
        output = subprocess.check_output(command, env=clean_environment(), text=True)
        times[entry] = json.loads(output.splitlines()[-1])
    print(f"| {title}, ms | {' | '.join(entries)} |\n|---|{'--:|' * len(entries)}")
    for name, row in zip(rows, zip(*times.values())):
        print(f"| {name} | {' | '.join(f'{each * 1e3:.3f}' for each in row)} |")


def main(peers_python, size="8192"):
    print_table("Formula", FORMULAS, ENTRIES, time_formulas, peers_python, size)
    print_table("Network", NETWORKS, NETWORK_ENTRIES, time_networks, peers_python, size)
    list_kernels(int(size))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(globals()[sys.argv[2]](sys.argv[3], int(sys.argv[4]))))
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
