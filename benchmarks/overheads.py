"""What oars costs besides arithmetic: importing, recording, planning for a new shape, and growing.

python benchmarks/overheads.py PEERS_PYTHON
"""

import itertools
import subprocess
import sys
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
from formulas import FORMULAS, arrays
from timing import clean_environment, seconds

import oars

MODES = {
    "eager": lambda function: function,
    "to_static": oars.jit.to_static,
    "full_graph=True": oars.jit.to_static(full_graph=True),
}


def import_seconds(python, module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    options = {"env": clean_environment(), "text": True, "stderr": subprocess.DEVNULL}
    return min(float(subprocess.check_output([python, "-c", code], **options)) for _ in range(5))


def planning():
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        y = x = oars.static.data("x", [-1, 64])
        for _ in range(25):
            y = (y * x + 1).tanh() - x
    oars.disable_static()
    executor, sizes = oars.static.Executor(), itertools.count(65)

    def run(rows):
        executor.run(program, {"x": np.ones((rows, 64), "float32")}, [y])

    known = seconds(lambda: run(100))
    fresh = seconds(lambda: run(next(sizes)), budget=0.3)
    print(f"a new shape: {(fresh - known) / len(program.calls) * 1e6:.0f} us per op")


def recording():
    def chain(count):
        def function(x):
            for _ in range(count // 2):
                x = (x * x).tanh()
            return x

        return function

    x = oars.rand([8])
    print("| us | A call of 2 tiny ops | Each further op |\n|---|--:|--:|")
    for name, way in MODES.items():
        short, long = (seconds(partial(way(chain(count)), x)) for count in (2, 502))
        print(f"| {name} | {short * 1e6:.0f} | {(long - short) / 500 * 1e6:.2f} |")


def new_lengths():
    """Each length is run twice. The first run has to bind the plan."""
    print("| ms, a 4-layer encoder | A known length | What a new one adds |\n|---|--:|--:|")
    layer = oars.nn.TransformerEncoderLayer(256, 4, 1024)
    model, x = oars.nn.TransformerEncoder(layer, 4).eval(), oars.rand([1, 190, 256])
    for name, way in MODES.items():
        run, times = oars.no_grad()(way(lambda x: model(x))), []
        for length in np.repeat(range(70, 190), 2).tolist():
            part, start = x[:, :length].clone(), time.perf_counter()
            run(part)
            times.append(1e3 * (time.perf_counter() - start))
        first, second = np.reshape(times, (-1, 2)).T
        print(f"| {name} | {np.median(second):.2f} | {np.median(first - second):.2f} |")


def growth():
    functional = oars.nn.functional
    lib = SimpleNamespace(xp=oars, softmax=functional.softmax, silu=functional.silu)
    print("| ns per element | size 1024 | ten times the elements |\n|---|--:|--:|")
    for name, formula in FORMULAS.items():
        if formula.compiled or name == "multiply by a row":
            run = oars.jit.to_static(lambda *inputs, f=formula.function: f(lib, *inputs))
            cells = []
            for size in (1024, 3238):
                tensors = [
                    oars.to_tensor(x, stop_gradient=not formula.gradient)
                    for x, _ in arrays(formula, size)
                ]
                count = np.prod(np.broadcast_shapes(*[x.shape for x in tensors]))

                def step(run=run, tensors=tensors, gradient=formula.gradient):
                    return oars.grad(run(*tensors), tensors) if gradient else run(*tensors)

                cells.append(f"{seconds(step) / count * 1e9:.2f}")
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    (peers_python,) = sys.argv[1:] or sys.exit(__doc__)
    ours, theirs = import_seconds(sys.executable, "oars"), import_seconds(peers_python, "paddle")
    print(f"import: {ours:.2f} s, Paddle {theirs:.2f} s ({ours / theirs:.2f})")
    recording()
    planning()
    new_lengths()
    growth()
