"""What `oars doctor` prints."""

import platform
from collections.abc import Callable
from importlib import metadata

import numpy as np

from _oars.autograd.gradients import grad
from _oars.autograd.modes import enable_grad
from _oars.device.selection import device_guard, get_available_device
from _oars.engine.compiler import cache
from _oars.engine.compiler.target import host
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.threads import thread_count
from _oars.ops import nn as F
from _oars.ops.creation.filled import ones
from _oars.testing import modes
from _oars.testing.gradients import pulled_back, random_seeds
from _oars.utils.version import full_version

_PACKAGES = "numpy", "llvmlite", "scipy", "ml_dtypes", "mpi4py", "cupy-cuda12x"


def _versions() -> str:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _PACKAGES}
    return ", ".join(f"{name} {each.version}" for name, each in found.items() if each)


def _processor() -> str:
    return f"{host().cpu}, with vectors of {8 * host().vector_bytes} bits"


def _cache() -> str:
    try:
        sizes = [status.st_size for status, _ in cache.entries()]
    except OSError as error:
        return f"none, so every start compiles: {error}"
    cache.write("doctor", b"probe")
    state = "" if cache.read("doctor") else "; it cannot be written, so every start compiles"
    used = f"{len(sizes)} kernels in {sum(sizes) >> 20} of {cache.SIZE_LIMIT >> 20} MiB"
    return f"{cache.folder()}, {used}{state}"


def _devices() -> list[str]:
    return ["cpu", *get_available_device()]


def _small_network(images: Tensor, filters: Tensor, weight: Tensor) -> Tensor:
    features = F.max_pool2d(F.gelu(F.conv2d(images, filters, padding=1)), 2).flatten(1)
    return F.log_softmax(features @ weight)


def _self_check() -> str:
    """Generated code on each device, against NumPy."""
    draw = np.random.default_rng(0)
    shapes = (9, 3, 34, 34), (8, 3, 3, 3), (8 * 17 * 17, 19)
    arrays = [draw.uniform(-1, 1, shape) for shape in shapes]
    arrays += random_seeds(modes.eagerly(_small_network, arrays))
    gradients = pulled_back(_small_network, 3, range(3))
    expected = modes.eagerly(gradients, arrays)
    for device in _devices():
        with device_guard(device):
            for got, wanted in zip(modes.decomposed(gradients, arrays), expected, strict=True):
                modes.assert_close(got, wanted, f"a gradient on {device}", atol=1e-8)
    return "passed"


_QUESTIONS: dict[str, Callable[[], object]] = {
    "oars": lambda: full_version,
    "Python": lambda: f"{platform.python_version()} on {platform.platform()}",
    "packages": _versions,
    "processor": _processor,
    "threads": thread_count,
    "cache": _cache,
    "devices": lambda: ", ".join(_devices()),
    "self-check": _self_check,
}


def examine() -> bool:
    """Whether all is well. One answer's failure does not hide the others."""
    is_well = True
    for subject, answer in _QUESTIONS.items():
        try:
            found = answer()
        except Exception as error:
            found, is_well = f"FAILED: {type(error).__name__}: {error}", False
        print(f"{subject + ':':12}{found}", flush=True)
    return is_well


def run_check() -> None:
    """Compute a gradient on generated code, and say whether it came out right."""
    with switched(compile_from=0, recording=False), enable_grad():
        x = ones([8, 8], requires_grad=True)
        (slope,) = grad((x @ x).sum(), x)
        if not (slope == 16).all():
            raise RuntimeError(f"run_check: expected a gradient of 16s, got {slope}")
    print(f"oars {full_version} works on the CPU.")
