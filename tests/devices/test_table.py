"""The table of ops on each device. `pytest tests/ops --place NAME` runs every check of it."""

import itertools
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import oars
from _oars.engine import prims
from _oars.engine.compiler.llvm import assembly
from _oars.engine.compiler.target import named
from _oars.engine.compiler.templates import gpu as threads
from _oars.engine.compiler.templates import regions
from _oars.engine.core import dtypes
from _oars.engine.core.errors import Untraceable
from _oars.engine.runtime.trees import leaves
from _oars.testing import modes
from _oars.testing.gradients import is_differentiable, pulled_back, random_seeds
from tests.ops import test_table as table
from tests.ops.table import ALL, Draw

FAMILIES = {
    family: list(cases) for family, cases in itertools.groupby(table.CASES, lambda c: c.family)
}
_WHEEL = Path(sysconfig.get_path("purelib"), "nvidia", "cuda_nvcc", "bin")
PTXAS = shutil.which("ptxas", path=f"{_WHEEL}{os.pathsep}{os.environ['PATH']}")


def first_call(case, dtype):
    return table.as_function(case.op, next(iter(case.samples(Draw(dtype)))))


def another_dtype(case):
    """Rows take turns, so that between them they reach every dtype."""
    return case.dtypes[sum(case.name.encode()) % len(case.dtypes)]


@table.rows("values")
def test_values_on_a_plug_in(case, toy):
    table.check(case, modes.eagerly, {*table.main_dtype(case), another_dtype(case)})
    function, arrays = first_call(case, *table.main_dtype(case))
    results = leaves(function(*map(oars.to_tensor, arrays)))
    assert {each.place for each in results if isinstance(each, oars.Tensor)} <= {toy}


@table.rows("static")
def test_programs_on_a_plug_in(case, toy):
    table.check(case, modes.MODES["compiled static"], table.main_dtype(case), count=1)


@table.rows("gradients", lambda case: case.order and "float64" in case.dtypes)
def test_gradients_on_a_plug_in(case, toy):
    function, arrays = first_call(case, "float64")
    positions = [n for n, each in enumerate(arrays) if is_differentiable(each)]
    if positions:
        slopes = pulled_back(function, len(arrays), positions)
        with oars.device_guard("cpu"):
            arrays += random_seeds(modes.eagerly(function, arrays))
            want = modes.eagerly(slopes, arrays)
        table.compare(case, modes.eagerly(slopes, arrays), want, "a gradient")


@table.rows("compiled")
def test_kernels_on_a_gpu(case, gpu):
    table.check(case, modes.decomposed, [another_dtype(case)], count=1)


def ptx_of(case):
    function, arrays = first_call(case, another_dtype(case))
    try:
        report = oars.jit.explain(function, *map(oars.to_tensor, arrays), target="sm_90")
    except ValueError as error:
        assert isinstance(error.__cause__, Untraceable)  # its shapes depend on its data
        return []
    return [kernel.assembly for kernel in report.kernels if kernel.assembly]


def assemble(text, folder):
    # The driver may fuse arithmetic that names no rounding, and .ftz loses subnormals.
    assert not re.search(r"\b(add|sub|mul)\.f(32|64)|\.ftz|\.approx|\.extern", text)
    (folder / "kernel.ptx").write_text(text)
    command = [PTXAS, "-arch=sm_90", "-O0", "kernel.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not PTXAS, reason="needs ptxas")
@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_assemble(family, tmp_path):
    for text in {text for case in FAMILIES[family] for text in ptx_of(case)}:
        assemble(text, tmp_path)


@pytest.mark.skipif(not PTXAS, reason="needs ptxas")
def test_hand_written_kernels_assemble(tmp_path):
    real, index = dtypes.float64, dtypes.int64
    lattice, bounds = ((real, 3), (real, 4)), ((index, 1), *[(index, 2)] * 4)
    kernels = [
        (threads.scatter_runs, ((dtype, 2), (dtype, 2), (index, 1), (index, 1)), how)
        for dtype, how in [(dtypes.int8, prims.scatter), (dtypes.bfloat16, prims.scatter_max)]
    ]
    kernels += [
        (threads.lattice_totals, lattice, None),
        (threads.lattice_flow, lattice, True),
        (regions.SUM.emit_element, ((real, 4), (real, 4), (real, 3), (real, 3), *bounds), None),
        (regions.ARGMAX.emit_element, ((index, 4), (real, 4), *bounds), None),
    ]
    for kernel in kernels:
        assemble(assembly(threads.thread_ir(*kernel, named("sm_90")), named("sm_90")), tmp_path)


def test_the_rows_reach_every_dtype():
    assert set(map(another_dtype, table.CASES)) == set(ALL)
