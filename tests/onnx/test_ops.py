"""Each op of the table gives oars' results in ONNX Runtime, at any size, or is refused.

OARS_ONNX_SWEEP=1, as `make onnx` sets it, adds the other samples, dtypes and opsets.
"""

import itertools
import os

import numpy as np
import pytest

import oars
from _oars.engine.runtime.trees import map_leaves
from _oars.testing import modes
from tests.export.test_sizes import at_other_sizes
from tests.onnx.running import Exported, specs_of
from tests.ops.table import Draw
from tests.ops.test_table import CASES, as_function, compare, main_dtype, special_values

IS_LONG = bool(os.environ.get("OARS_ONNX_SWEEP"))
# The rows whose first sample is refused when every size is unknown, by reason.
REFUSED = {
    "it samples or renumbers a graph": """graph_khop_sampler reindex_graph reindex_heter_graph
        weighted_sample_neighbors""",
    "it is complex": """as_complex as_real astype cast cast_to_complex64 cast_to_complex128 complex
        eig eig_products eigvals fft fft2 fftn hfft hfft2 hfftn ifft ifft2 ifftn ihfft ihfft2 ihfftn
        imag irfft irfft2 irfftn istft polar real rfft rfft2 rfftn stft view_as_complex
        view_as_real""",
    "a primitive has no operator": """cholesky cholesky_inverse cholesky_of_hermitian cholesky_solve
        cond ctc_loss det digamma eigh eigh_products eigvalsh eigvalsh_of_hermitian erfinv frexp
        gammainc gammainc_in_y gammaincc gammaincc_in_y gcd householder_product i0 i0e i1 i1e
        inverse lcm ldexp lgamma lstsq lu lu_multiplied lu_solve lu_unpack matrix_exp matrix_rank
        mode multigammaln nextafter ormqr pinv polygamma polygamma_negative psroi_pool qr
        qr_complete rnnt_loss slogdet solve svd svd_products svdvals triangular_solve
        sampled_product sparse_dense_product sparse_sparse_product""",
    "it needs a size": """batch_norm combinations corrcoef cov embedding_renorm_ gather_nd
        gather_tree recurrence two_way_recurrence reduce_as scatter_nd scatter_nd_add unbind
        viterbi_decode""",
}
REFUSED_ROWS = {name for names in REFUSED.values() for name in names.split()}
# Resizing would unsort the first two's input. jit.save too asserts that a squeezed axis is 1.
AT_ONE_SIZE = {"searchsorted", "bucketize", "squeeze"}
# With dynamic sizes a model fails on these: a window that fits nowhere, and a reshape of nothing.
LIMITS = {("conv1d", 1), ("conv2d", 3), ("reshape", 3), ("unfold_patches", 1)}
BY_NAME = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.family}-{case.name}")


def for_numpy(function):
    """ONNX Runtime cannot hand bfloat16 to NumPy."""

    def widened(x):
        return x.astype("float32") if isinstance(x, oars.Tensor) and x.dtype == oars.bfloat16 else x

    return lambda *inputs: map_leaves(widened, function(*inputs))


def check(case, sample, folder, dynamic, opset=9):
    function, arrays = as_function(case.op, sample)
    function = for_numpy(function)
    model = Exported(function, specs_of(arrays, dynamic), folder, opset)
    resize = dynamic and case.name not in AT_ONE_SIZE
    for given in at_other_sizes(arrays) if resize else [arrays]:
        try:
            wanted = modes.eagerly(function, given)
        except (ValueError, IndexError, RuntimeError, AssertionError, ZeroDivisionError):
            assert any(x.shape != y.shape for x, y in zip(given, arrays))
            continue
        if case.name == "instance_norm" and 1 in given[0].shape[2:]:
            # The runtime scales x and its mean apart, here by 1 / sqrt(epsilon).
            np.testing.assert_allclose(model(*given), wanted, atol=2e-4)
        else:
            compare(case, model(*given), wanted, str([x.shape for x in given]))


@BY_NAME
def test_each_op_is_right_at_other_sizes_or_is_refused(case, tmp_path):
    sample = next(iter(case.samples(Draw(main_dtype(case)[0]))))
    if case.name in REFUSED_ROWS:
        with pytest.raises(
            ValueError, match=r"^onnx.export: .*(\.py:\d+|complex)|known size|only running"
        ):
            check(case, sample, tmp_path, True)
        assert not list(tmp_path.iterdir())
    else:
        check(case, sample, tmp_path, True)


def test_the_rows_that_are_named_exist():
    assert {*REFUSED_ROWS, *AT_ONE_SIZE} <= {case.name for case in CASES}


@pytest.mark.parametrize("dtype", ["float32", "int64"] + ["float16", "int8", "int32"] * IS_LONG)
def test_special_values(dtype, tmp_path):
    cases = [x for x in CASES if x.special and dtype in x.dtypes and x.name not in REFUSED_ROWS]
    for case in cases:
        values = special_values(dtype)
        if case.name == "hardswish":  # ONNX's gives NaN there, as Paddle's does
            values = values[values != -np.inf]
        arrays = list(
            np.array(list(itertools.product(values, repeat=case.special)), dtype).T.copy()
        )
        wanted = modes.eagerly(case.op, arrays)
        if values.dtype.kind == "f" or wanted[0].dtype.kind != "f":
            compare(case, Exported(case.op, specs_of(arrays), tmp_path)(*arrays), wanted, case.name)


if IS_LONG:

    @pytest.mark.filterwarnings("ignore:onnx.export")
    @BY_NAME
    def test_every_sample_dtype_and_opset(case, tmp_path):
        """The test above pins what is refused. Here, what is not refused must be right."""
        (main,) = main_dtype(case)
        others = [x for x in case.dtypes if x not in (main, "bfloat16", "complex64", "complex128")]
        runs = [(main, None, True, 9), (main, None, False, 11), (main, 1, True, 21)]
        for dtype, count, dynamic, opset in runs + [(x, 1, False, 11) for x in others]:
            for n, sample in enumerate(list(case.samples(Draw(dtype)))[:count]):
                try:
                    check(case, sample, tmp_path, dynamic and (case.name, n) not in LIMITS, opset)
                except ValueError as error:
                    if not str(error).startswith("onnx.export: ") and "known size" not in str(
                        error
                    ):
                        raise
