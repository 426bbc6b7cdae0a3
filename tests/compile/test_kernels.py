"""What is fused with what, and what users can see of it."""

import json
import os
import subprocess
import sys

import pytest
from oars.jit import explain, to_static
from oars.nn import functional as F

import oars
from _oars.engine.compiler import target
from _oars.engine.devices.cpu import kernels
from _oars.engine.runtime import plan

FORMULAS = {
    "chain": (lambda x, v: (x * v + 1).exp().tanh(), 1),
    "several outputs": (lambda x, v: (x.exp() + v, x.exp() * 2, x.exp().sum(1)), 1),
    "softmax": (lambda x, v: F.softmax(x * v), 1),
    "softmax down columns": (lambda x, v: F.softmax(x, 0), 1),
    "log_softmax": (lambda x, v: F.log_softmax(x), 1),
    "layer_norm": (lambda x, v: F.gelu(F.layer_norm(x, 96, v, v)), 1),
    "views": (lambda x, v: (x * v).t()[::2, 1:].unsqueeze(0).sin(), 1),
    "gather": (lambda x, v: x[v.astype("int64")] * v, 1),
    "concat": (lambda x, v: oars.concat([x.exp(), -x], 1) * 2, 1),
    "dead code": (lambda x, v: (x.cumsum(0), x + 1)[1], 1),
    "constants": (lambda x, v: x * oars.to_tensor([1.0, 2.0]).cumsum().sum(), 1),
    "rows and columns": (lambda x, v: (x.sum(0), x.sum(1)), 2),
    "epilogue": (lambda x, v: F.silu(x.t() @ x + v), 1),
    "library": (lambda x, v: (x * v).cumsum(0) + 1, 3),
    "common subexpressions": (lambda x, v: x.cumsum(0) + x.cumsum(0), 2),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_kernel_counts(name):
    formula, count = FORMULAS[name]
    assert (
        len(
            explain(
                to_static(formula, full_graph=True), oars.ones([200, 96]), oars.ones([96])
            ).kernels
        )
        == count
    )


def test_a_costly_broadcast_grid_is_stored_only_while_it_fits_in_cache():
    def loss(amplitude, slope, grid):
        flux = oars.trapezoid(amplitude * grid**-slope * (-grid).exp(), grid)
        return ((flux - 1) ** 2).mean()

    def kernels(rows, columns):
        shapes = [rows, 1], [rows, 1], [columns]
        report = explain(loss, *(oars.ones(dims, requires_grad=True) for dims in shapes))
        assert report.backward_kernels
        return report.kernels + report.backward_kernels

    assert sum(kernel.ops.count("power_from_log2") for kernel in kernels(500, 700)) == 3
    assert max(kernel.bytes for kernel in kernels(5000, 7000)) < 500 * 700


def test_a_new_shape_reuses_structure_and_code():
    normalise = to_static(lambda x: F.softmax(x).sum(0))
    normalise(oars.ones([30, 50]))
    before = len(plan._structures), kernels.compiled_loops.cache_info().misses
    assert normalise(oars.ones([40, 80])).tolist() == pytest.approx([0.5] * 80)
    assert (len(plan._structures), kernels.compiled_loops.cache_info().misses) == before


def test_a_report_gives_reasons_and_keeps_text_as_text(tmp_path):
    report = explain(lambda x: (x * 2).cumsum(0).exp(), oars.ones([10]))
    assert [kernel.bytes for kernel in report.kernels] == [84, 80, 80]
    assert "it follows cumulative_sum, which has a kernel of its own" in str(report)
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (page.count("<rect"), page.count("<path")) == (3, 2)
    assert "&lt;lambda&gt;" in page


@pytest.mark.parametrize(
    ("name", "register"),
    [("aarch64", ".4s"), ("avx512", "zmm"), ("avx2", "ymm"), ("x86-64", "xmm")],
)
def test_code_is_emitted_for_each_target(name, register):
    report = explain(lambda x: F.softmax(x @ x.t()), oars.ones([40, 50]), target=name)
    assert all(register in kernel.assembly for kernel in report.kernels)


@pytest.mark.parametrize("name", ["x86-64", "avx2", "avx512"])
def test_other_vector_widths_give_right_results(name):
    if target.named(name).vector_bytes == target.host().vector_bytes:
        pytest.skip("the rest of the suite runs at this width")
    files = [
        f"tests/engine/test_{each}.py"
        for each in ("vector_math", "matmul", "schedules", "random_programs")
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", *files],
        env=os.environ | {"OARS_TARGET": name, "OARS_RANDOM_PROGRAMS": "15"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_the_profiler_times_each_kernel(tmp_path, capsys):
    step, x = to_static(lambda x: F.softmax(x).cumsum(0)), oars.ones([8, 9])
    ready = oars.profiler.export_chrome_tracing(str(tmp_path))
    with oars.profiler.Profiler(scheduler=(1, 3), on_trace_ready=ready) as profiler:
        for _ in range(5):
            with oars.profiler.RecordEvent("one step"):
                step(x)
            profiler.step()
    (trace,) = tmp_path.iterdir()
    events = json.loads(trace.read_text())["traceEvents"]
    assert [event["cat"] for event in events] == ["kernel", "kernel", "user"] * 2
    profiler.summary()
    assert "cumulative_sum [1, 8, 9]" in capsys.readouterr().out
    assert plan.Plan.timer is None
