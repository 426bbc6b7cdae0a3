"""Kernels run with every buffer against a page that must not be touched.

A stray access kills the process, so this runs other test files in one of their own, as a plug-in.
"""

import ctypes
import mmap
import os
import subprocess
import sys

import numpy as np
import pytest

from _oars.engine.devices.cpu import kernels
from _oars.engine.runtime import batches, launches
from _oars.engine.runtime.plan import Plan

SIDE = "OARS_TEST_GUARD"


def guarded(dims, dtype, strides):
    """`strides` count bytes."""
    size = dtype.itemsize + sum((count - 1) * by for count, by in zip(dims, strides))
    page = mmap.PAGESIZE
    room = -(-size // page) * page
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in (0, page + room):
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + start), page, 0)
    offset = page + (room - size) * (os.environ[SIDE] == "after")
    return np.ndarray(dims, dtype, pages, offset, strides)


def allocator(dims, dtype, strides):
    return lambda: guarded(dims, dtype.numpy, [by * dtype.itemsize for by in strides])


def moved(array):
    if not array.size or min(array.strides, default=0) < 0:
        return array
    copy = guarded(array.shape, array.dtype, array.strides)
    copy[...] = array
    return copy


def pytest_configure():
    run = Plan.run
    kernels.allocator, batches.LARGEST = allocator, -1  # an arena would hide a stray access

    launches._PARTS = -1  # and a launch would not come through here

    def run_guarded(plan, arrays, direct=None, folded=()):
        copies = list(map(moved, arrays))
        results = run(plan, copies, direct, folded)
        for position in (direct or {}).values():
            arrays[position][...] = copies[position]
        return results

    Plan.run = run_guarded


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("side", ["before", "after"])
def test_kernels_stay_inside_their_buffers(side):
    names = ["matmul", "convolution", "regions", "layouts", "templates", "pairs"]
    names += "schedules", "random_programs", "exact_programs"
    files = [f"tests/engine/test_{each}.py" for each in names]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "tests.engine.test_bounds", *files]
    done = subprocess.run(command, env=os.environ | {SIDE: side}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[:2000]
