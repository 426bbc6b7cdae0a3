"""Times the calls that every_op.py sends, in one library."""

import contextlib
import functools
import importlib
import multiprocessing.connection
import statistics
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

TORCH_NAMES = {
    "take_along_axis": "take_along_dim",
    "expand": "broadcast_to",
    "transpose": "permute",
}
TORCH_KEYWORDS = {"axis": "dim", "x": "input", "y": "other", "perm": "dims"}
BUDGET = 0.003  # seconds of timed calls


def find(package, path):
    return functools.reduce(
        lambda holder, name: getattr(holder, name, None), path.split("."), package
    )


def flat(tree):
    if isinstance(tree, list | tuple | dict):
        items = tree.values() if isinstance(tree, dict) else tree
        return [leaf for item in items for leaf in flat(item)]
    return [tree]


def with_tensors(package, tree, leaves=None):
    """Given `leaves`, floats need gradients and are added to those."""
    if isinstance(tree, dict):
        return {key: with_tensors(package, value, leaves) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(with_tensors(package, item, leaves) for item in tree)
    if not isinstance(tree, np.ndarray):
        return tree
    needs = leaves is not None and tree.dtype.kind in "fc"
    if package.__name__ == "torch":
        tensor = package.tensor(tree, requires_grad=needs)
    else:
        tensor = package.to_tensor(tree, stop_gradient=not needs)
    if needs:
        leaves.append(tensor)
    return tensor


def call_for(package, path, args, kwargs, gradient):
    is_torch, leaves = package.__name__ == "torch", [] if gradient else None
    function = find(package, TORCH_NAMES.get(path, path) if is_torch else path)
    if is_torch:
        kwargs = {TORCH_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
    args, kwargs = with_tensors(package, (args, kwargs), leaves)
    given = [x for x in flat([args, kwargs]) if hasattr(x, "detach")]
    if not gradient:
        return lambda: function(*args, **kwargs), given
    grad = package.autograd.grad if is_torch else package.grad
    results = flat(function(*args, **kwargs))
    flowing = [
        n for n, x in enumerate(results) if (x.requires_grad if is_torch else not x.stop_gradient)
    ]
    seeds = [package.ones_like(results[n]) for n in flowing]

    def both():
        results = flat(function(*args, **kwargs))
        return grad([results[n] for n in flowing], leaves, seeds, allow_unused=True)

    return both, given + seeds


def kilobytes(field):
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1])


def extra_memory(package, call):
    """The most bytes that a call adds, where Linux tells."""
    with contextlib.suppress(OSError):
        package.device.empty_cache()
        Path("/proc/self/clear_refs").write_text("5")
        before = kilobytes("VmRSS:")
        call()
        return (kilobytes("VmHWM:") - before) << 10
    return 0


def measure(package, *request):
    call, given = call_for(package, *request)
    results = [x.detach() for x in flat(call()) if hasattr(x, "detach")]
    values = [
        (x.resolve_conj() if hasattr(x, "resolve_conj") else x).numpy()
        for x in results
        if np.prod(x.shape) < 999
    ]
    memory = extra_memory(package, call) if package.__name__ == "oars" else 0
    times = []
    for count, budget in (130, 10 * BUDGET), (10**4, BUDGET):  # a small call in oars warms up first
        times = []
        while len(times) < 3 or (len(times) < count and sum(times) - max(times) < budget):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
            if min(times) > 0.2:
                break
    time.sleep(0.003)  # until its threads sleep
    shapes, addresses = [tuple(x.shape) for x in results], {x.data_ptr() for x in given}
    is_view = any(x.data_ptr() in addresses for x in results)
    return SimpleNamespace(
        time=statistics.median_low(times),
        memory=memory,
        values=values,
        shapes=shapes,
        is_view=is_view,
    )


if __name__ == "__main__":
    library = importlib.import_module(sys.argv[1])
    pipe = multiprocessing.connection.Connection(int(sys.argv[2]))
    pipe.send("ready")
    with contextlib.suppress(EOFError):
        while True:
            request = pipe.recv()
            try:
                reply = measure(library, *request)
            except Exception:
                reply = None
            pipe.send(reply)
