"""Times oars beside Paddle, PyTorch and JAX, each in a process of its own, and prints a table.

python benchmarks/compare.py PEERS_PYTHON [size]

Rounds alternate between the libraries, and a figure is the best round's median, in milliseconds.
PyTorch and oars compile the formulas marked so; JAX compiles all of them, and Paddle none.
"""

import json
import subprocess
import sys

from formulas import FORMULAS, arrays
from libraries import jax_library, tape_library
from timing import clean_environment, seconds

ROUNDS = 2


def measure(library, size):
    prepare = jax_library() if library == "jax" else tape_library(library)
    return [seconds(prepare(each, arrays(each, size))) for each in FORMULAS.values()]


def main(peers_python, size="1024"):
    libraries = {"oars": sys.executable} | dict.fromkeys(("paddle", "torch", "jax"), peers_python)
    rounds = {library: [] for library in libraries}
    for _ in range(ROUNDS):
        for library, python in libraries.items():
            command = [python, __file__, "--measure", library, size]
            output = subprocess.check_output(command, env=clean_environment(), text=True)
            rounds[library].append(json.loads(output.splitlines()[-1]))
    print("| Formula | oars | Paddle | PyTorch | JAX | Best peer / oars |\n|---|" + "--:|" * 5)
    for number, name in enumerate(FORMULAS):
        times = [min(each[number] for each in rounds[library]) * 1e3 for library in libraries]
        cells = " | ".join(f"{each:.2f}" for each in times)
        print(f"| {name} | {cells} | {min(times[1:]) / times[0]:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2], int(sys.argv[3]))))
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
