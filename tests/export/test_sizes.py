"""An export is right for every size that its spec allows, or is refused."""

import re

import numpy as np
import pytest
from oars.nn import functional as F
from oars.static import InputSpec
from oars.static.nn.control_flow import Assert

import oars
from _oars.formats.model_files import locate, read_model
from _oars.testing import modes
from tests.export.test_saving import round_trip
from tests.ops.table import Draw
from tests.ops.test_table import CASES, as_function, compare, main_dtype

# The rows whose first sample is refused when every size is unknown, by reason.
REFUSED = {
    "it samples or renumbers a graph": """graph_khop_sampler reindex_graph reindex_heter_graph
        sample_neighbors weighted_sample_neighbors""",
    "a primitive has no operator": """gcd lcm frexp ldexp lu_solve pinv lstsq matrix_rank slogdet
        matrix_exp lu lu_unpack lu_multiplied svdvals eigvalsh
        eigvalsh_of_hermitian eig eig_products eigvals ctc_loss rnnt_loss
        combinations put_along_axis_mul put_along_axis_amax put_along_axis_amin scatter_reduce isin
        as_strided gammainc gammainc_in_y gammaincc gammaincc_in_y
        sparse_sparse_product""",
    "a size decides a rank": "cov corrcoef",
    "the op says that it needs a size": "gather_nd scatter_nd_add scatter_nd",
    "a size decides how many results it has": "unbind",
    "its operator or its loop needs a size": """reduce_as psroi_pool recurrence two_way_recurrence
        gather_tree""",
    "it writes to an argument for some sizes only": "embedding_renorm_ batch_norm",
}
MESSAGES = {
    "the op says that it needs a size": "known",
    "a size decides how many results it has": "a list whose length only running can tell",
}
REASONS = {name: reason for reason, names in REFUSED.items() for name in names.split()}


def resized(x, sizes):
    """With each size that is a key of `sizes` changed, by repeating or dropping elements."""
    for axis, size in enumerate(x.shape):
        if size and size in sizes:
            x = x.take(np.arange(sizes[size]) % size, axis)
    return x


def at_other_sizes(arrays):
    sizes = sorted({size for x in arrays for size in x.shape})
    changes = [{}, *({size: 1} for size in sizes), {size: size + 3 for size in sizes}]
    for change in [*changes, *({size: 0} for size in sizes[:1])]:
        yield [resized(x, change) for x in arrays]


def operators(folder):
    return [each.name for each in read_model(*locate(folder / "model")).body.walk()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.family}-{case.name}")
def test_each_op_is_right_at_other_sizes_or_is_refused(case, tmp_path):
    sample = next(iter(case.samples(Draw(main_dtype(case)[0]))))
    function, arrays = as_function(case.op, sample)
    specs = [InputSpec([None] * x.ndim, oars.to_tensor(x).dtype) for x in arrays]
    if case.name in REASONS:
        message = MESSAGES.get(REASONS[case.name], r"cannot be exported: \w+ at \S+\.py:\d+")
        with pytest.raises(ValueError, match=message):
            round_trip(function, specs, tmp_path)
        return
    loaded = round_trip(function, specs, tmp_path)
    for given in at_other_sizes(arrays):
        try:
            wanted = modes.eagerly(function, given)
        except (ValueError, IndexError, RuntimeError, AssertionError, ZeroDivisionError):
            assert any(x.shape != y.shape for x, y in zip(given, arrays))
            continue
        if case.name == "squeeze" and wanted[0].ndim == given[0].ndim:
            with pytest.raises(ValueError, match="Assert"):
                modes.eagerly(loaded, given)
        else:
            compare(case, modes.eagerly(loaded, given), wanted, str([x.shape for x in given]))


def test_the_refused_rows_exist():
    assert REASONS.keys() <= {case.name for case in CASES}


def test_a_comparison_that_is_proved_needs_no_branch(tmp_path):
    def function(x):
        n, t, c = x.shape
        heads = x.reshape([n, t, 2, -1]).transpose([0, 2, 1, 3]).reshape([-1, t, c // 2])
        assert heads.shape[0] == 2 * n and heads.shape[0] % 2 == 0 and t + 1 > 0
        assert oars.zeros(oars.shape(x)[:2] * 2).shape == [2 * n, t + t]
        return F.normalize(heads, axis=-1).mean(1)

    loaded, x = round_trip(function, [InputSpec([None, None, 4])], tmp_path), oars.rand([3, 1, 4])
    np.testing.assert_allclose(loaded(x), function(x), 1e-6)
    assert "if" not in operators(tmp_path)


def test_a_choice_within_an_op_becomes_a_branch(tmp_path):
    loaded = round_trip(oars.equal_all, [InputSpec([None]), InputSpec([None])], tmp_path)
    assert [loaded(oars.ones([2]), oars.ones([n])).item() for n in (1, 2)] == [False, True]
    assert "if" in operators(tmp_path)


def test_a_rank_that_depends_on_a_size_is_refused(tmp_path):
    with pytest.raises(
        ValueError, match=r"squeeze at \S+test_sizes.py:\d+, which depends on a size"
    ):
        round_trip(lambda x: x.squeeze(), [InputSpec([None, 3])], tmp_path)


@pytest.mark.parametrize("shape", [[0, -1], [-1, 3], [3, 4]])
def test_a_shape_that_is_fed_may_hold_0_and_minus_1(shape, tmp_path):
    def function(x, shape):
        y = x.reshape(shape)
        return y + oars.arange(y.shape[1]).astype("float32") * y.shape[0]

    loaded = round_trip(function, [InputSpec([None, 6]), InputSpec([2], "int64")], tmp_path)
    given = oars.rand([2, 6]), oars.to_tensor(shape)
    np.testing.assert_allclose(loaded(*given), function(*given), 1e-6)


def test_a_quotient_of_sizes_is_a_float(tmp_path):
    def function(x):
        return x * (x.shape[0] / 2), oars.to_tensor(x.shape[0] / 2), oars.to_tensor(x.shape[0] > 2)

    loaded, x = round_trip(function, [InputSpec([None], "int64")], tmp_path), oars.arange(3)
    assert [y.tolist() for y in loaded(x)] == [[0, 1.5, 3], 1.5, True]


def test_assertions_stay_in_the_model_and_in_its_branches(tmp_path, path):
    def function(x):
        Assert(x.shape[0] < 3)
        oars.static.nn.cond(x[0] > 0, lambda: Assert(x < 5, [x]))
        return x + 1

    loaded = round_trip(function, [InputSpec([None], "int64")], tmp_path)
    assert loaded(oars.to_tensor([0, 9])).tolist() == [1, 10]
    for bad, shown in ([0, 0, 0], "does not hold"), ([1, 9], "for [1, 9]"):
        with pytest.raises(ValueError, match=re.escape(shown)):
            loaded(oars.to_tensor(bad))


def test_a_tensor_that_escapes_from_a_branch_is_refused(tmp_path):
    def function(x):
        kept = []
        oars.static.nn.cond(x.sum() > 0, lambda: kept.append(x * 2))
        return kept[0]

    with pytest.raises(ValueError, match="a branch or loop made"):
        round_trip(function, [InputSpec([2])], tmp_path)


VIEWS = {
    "a copy": lambda x: x[:, :2].flatten(),
    "a view of a slice": lambda x: x[:, :4].reshape([-1, 2, 2]),
    "a view of a transpose": lambda x: x.T.unsqueeze(0),
    "a contiguous copy": lambda x: x[:, :2].contiguous(),
}


@pytest.mark.parametrize("rows", [3, None])
@pytest.mark.parametrize("kind", VIEWS)
def test_a_write_reaches_what_it_does_in_eager_mode(kind, rows, tmp_path):
    def function(x):
        x = x + 1
        VIEWS[kind](x)[0] = 0
        return x

    specs, x = [InputSpec([rows, 6])], oars.ones([3, 6])
    if (kind, rows) == ("a copy", None):  # but of one row, a view
        with pytest.raises(ValueError, match="for some sizes only"):
            round_trip(function, specs, tmp_path)
    else:
        assert round_trip(function, specs, tmp_path)(x).tolist() == function(x).tolist()


def test_equal_results_are_distinct_values(tmp_path):
    round_trip(lambda x: [x + 1, x + 1, x + 1], [InputSpec([None])], tmp_path)
    outputs = read_model(*locate(tmp_path / "model")).outputs
    assert len({value for _, value in outputs}) == 3


def test_a_transposed_convolution_takes_a_dynamic_output_size(tmp_path):
    weight = oars.rand([1, 1, 3, 3])

    def function(x):
        small = F.conv2d(x, weight, stride=2)
        return F.conv2d_transpose(small, weight, stride=2, output_size=x.shape[2:])

    loaded = round_trip(function, [InputSpec([1, 1, None, None])], tmp_path)
    for x in oars.rand([1, 1, 5, 6]), oars.rand([1, 1, 4, 3]):
        np.testing.assert_allclose(loaded(x), function(x), 1e-5, strict=True)


def test_an_empty_cache_passes_a_squeeze(tmp_path):
    def step(x, cache):
        cache = cache.squeeze(0)
        return oars.concat([cache, x], 1) if cache.shape[1] else x

    loaded = round_trip(step, [InputSpec([1, None]), InputSpec([None] * 3)], tmp_path)
    x = oars.ones([1, 2])
    assert loaded(x, oars.zeros([0, 0, 0])).tolist() == [[1, 1]]
    assert loaded(x, oars.zeros([1, 1, 1])).tolist() == [[0, 1, 1]]


def test_many_pieces_of_sizes_that_a_tensor_holds(tmp_path):
    loaded = round_trip(oars.split, [InputSpec([None]), InputSpec([12], "int64")], tmp_path)
    pieces = loaded(oars.arange(5.0), oars.to_tensor([2, -1, *[0] * 9, 1]))
    assert [each.tolist() for each in pieces] == [[0, 1], [2, 3], *[[]] * 9, [4]]
    assert operators(tmp_path).count("split") == 1


def test_an_op_that_is_repeated_stays_whole(tmp_path):
    def function(x):
        return oars.unique(x), oars.unique(x, return_inverse=True)[1]

    loaded = round_trip(function, [InputSpec([None], "int64")], tmp_path)
    assert [each.tolist() for each in loaded(oars.to_tensor([7, 5, 7]))] == [[5, 7], [1, 0, 1]]
