"""Two devices: a plug-in, and a GPU, which is simulated unless there is a real one."""

import functools
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import oars
from _oars.engine.core import places
from _oars.engine.core.devices import Devices

FOLDERS = {"toy": "plugin", "gpu": "simulated"}
has_real_gpu = functools.cache(oars.is_compiled_with_cuda)
_simulator = {}


def forget_devices():
    places.plug_ins.cache_clear()
    places.device_count.cache_clear()


@contextmanager
def installed(kind):
    """Afterwards, other tests see the machine as it is."""
    with pytest.MonkeyPatch.context() as patch:
        if is_simulated := kind == "gpu" and not has_real_gpu():
            patch.delitem(sys.modules, "cupy", raising=False)
            sys.modules.update(_simulator)
        if is_simulated or kind == "toy":
            patch.syspath_prepend(Path(__file__).parent / FOLDERS[kind])
        patch.setattr(Devices, "in_use", Devices.in_use)
        forget_devices()
        try:
            with oars.device_guard(kind):
                yield places.as_place(None)
        finally:
            forget_devices()
            if is_simulated:
                _simulator["cupy"] = sys.modules.pop("cupy")


@pytest.fixture(params=list(FOLDERS))
def place(request):
    with installed(request.param) as chosen:
        yield chosen


@pytest.fixture
def toy():
    with installed("toy") as chosen:
        yield chosen


@pytest.fixture
def gpu():
    with installed("gpu") as chosen:
        yield chosen


@pytest.fixture
def events(gpu):
    """What the simulator was asked to do."""
    if has_real_gpu():
        pytest.skip("only the simulator counts its calls")
    gpu.device.cupy.events.clear()
    return gpu.device.cupy.events
