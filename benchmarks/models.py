"""Times whole networks beside Paddle and PyTorch, prints a table, and draws it.

python benchmarks/models.py PEERS_PYTHON [chart.svg]
python benchmarks/models.py PEERS_PYTHON --first-step

Rounds alternate between the libraries, and a figure is the best round's median, in milliseconds.
With --first-step: the time of ResNet-18's first training step with empty caches, and the peak of
resident memory over ten more, in another process.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time

from networks import NETWORKS, Library
from timing import clean_environment, seconds

ROUNDS = 3
ENTRIES = {
    "oars, compiled": ("oars", True),
    "oars, eager": ("oars", False),
    "PyTorch, compiled": ("torch", True),
    "PyTorch, eager": ("torch", False),
    "Paddle, eager": ("paddle", False),
}


def all_steps(entry):
    return [seconds(make(Library(*ENTRIES[entry]))) * 1e3 for make in NETWORKS.values()]


def first_step(entry):
    def peak_megabytes():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    step = NETWORKS["ResNet-18, training"](Library(*ENTRIES[entry]))
    before, start = peak_megabytes(), time.perf_counter()
    step()
    first = time.perf_counter() - start
    for _ in range(10):
        step()
    return first, peak_megabytes(), peak_megabytes() - before


def in_process(measure, entry, peers_python, **variables):
    python = sys.executable if entry.startswith("oars") else peers_python
    command = [python, __file__, "--measure", measure.__name__, entry]
    output = subprocess.check_output(command, env=clean_environment(**variables), text=True)
    return json.loads(output.splitlines()[-1])


def compare_first_steps(peers_python):
    print("| | First step, s | Peak, MiB | Of which the steps add |\n|---|--:|--:|--:|")
    for entry in ("oars, compiled", "PyTorch, compiled", "PyTorch, eager"):
        with tempfile.TemporaryDirectory() as folder:
            caches = {"OARS_CACHE_DIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
            cold, warm = (in_process(first_step, entry, peers_python, **caches) for _ in range(2))
        print(f"| {entry} | {cold[0]:.1f} | {warm[1]:.0f} | {warm[2]:.0f} |")


def draw(times, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    colours = "#1f5fa8", "#8fb8e3", "#b8562b", "#e8b49a"
    for n, (entry, colour) in enumerate(zip(ENTRIES, colours)):
        speeds = [base / own for base, own in zip(times["Paddle, eager"], times[entry])]
        rows = [row + (n - 1.5) / 5 for row in range(len(speeds))]
        axes.bar_label(axes.barh(rows, speeds, 0.2, color=colour, label=entry), fmt=" %.1f", size=8)
    axes.set_yticks(range(len(NETWORKS)), list(NETWORKS))
    axes.set_xlabel("times as fast as Paddle")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def best_steps(entry, peers_python):
    if not entry.startswith("Paddle"):
        return in_process(all_steps, entry, peers_python)
    # Paddle takes one thread unless it is told otherwise, and more do not always help it.
    settings = ({"OMP_NUM_THREADS": str(n)} for n in (1, os.cpu_count()))
    return list(map(min, *(in_process(all_steps, entry, peers_python, **s) for s in settings)))


def compare(peers_python, chart=None):
    rounds = [{entry: best_steps(entry, peers_python) for entry in ENTRIES} for _ in range(ROUNDS)]
    times = {entry: list(map(min, *(each[entry] for each in rounds))) for entry in ENTRIES}
    print(f"| Network | {' | '.join(ENTRIES)} |\n|---|{'--:|' * len(ENTRIES)}")
    for name, row in zip(NETWORKS, zip(*times.values())):
        print(f"| {name} | {' | '.join(f'{each:.1f}' for each in row)} |")
    if chart:
        draw(times, chart)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(globals()[sys.argv[2]](sys.argv[3])))
    elif sys.argv[2:] == ["--first-step"]:
        compare_first_steps(sys.argv[1])
    else:
        compare(*sys.argv[1:] or sys.exit(__doc__))
