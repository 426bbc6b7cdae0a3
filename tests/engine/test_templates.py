"""Each hand-written kernel, beside its reference, at sizes around its tiles and vectors."""

from functools import partial

import numpy as np
import oars.nn.functional as F
import oars.testing
import pytest

import oars
from _oars.engine.compiler.templates import Template
from _oars.engine.core.overrides import Override
from _oars.engine.runtime.plan import Plan

RNG = np.random.default_rng(0)


def normal(*dims, dtype="float32"):
    return RNG.normal(size=dims).astype(dtype)


def outcome(function, arrays, mode, order):
    """The results, and the gradients of the floats up to `order`."""
    oars.seed(1)
    with oars.testing.jit(mode):
        inputs = [oars.to_tensor(x, stop_gradient=not order or x.dtype.kind != "f") for x in arrays]
        results = function(*inputs)
        latest = found = list(results) if isinstance(results, tuple | list) else [results]
        wanted = [x for x in inputs if not x.stop_gradient]
        for step in range(order):
            flowing = [x for x in latest if x is not None and not x.stop_gradient]
            seeds = [np.cos(np.arange(x.size)).reshape(x.shape) for x in flowing]
            seeds = [oars.to_tensor(seed, x.dtype) for seed, x in zip(seeds, flowing)]
            latest = oars.grad(flowing, wanted, seeds, None, step < order - 1, allow_unused=True)
            found = found + [0 * x if grad is None else grad for grad, x in zip(latest, wanted)]
    return [x.numpy() for x in found]


def check(kernel, function, *arrays, order=0, tolerance=0):
    ran = set()

    def timer(plan, step, run):
        if isinstance(plan.graph.nodes[step.first].primitive, Template):
            ran.update(plan.fused_names(step))
        return run()

    with Override(Plan, timer=timer):
        got = outcome(function, arrays, "always", order)
    expected = outcome(function, arrays, "0", order)
    for x, y in zip(got, expected, strict=True):
        scale = np.abs(y[np.isfinite(y)]).max(initial=1) if tolerance else 0
        np.testing.assert_allclose(x, y, 0, tolerance * scale, strict=True)
    assert kernel in ran


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_running_sums_and_products_have_the_references_bits(dtype):
    for dims in (1, 3, 1), (5, 300, 1), (2, 7, 530), (9, 2, 3):
        x = (3 * normal(*dims)).astype(dtype)
        check("cumulative_sum", lambda x: x.cumsum(1, dtype), x, order=dtype == "float32")
        check("cumulative_product", lambda x: x.transpose([2, 1, 0]).cumprod(1), x)


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int64"])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_takes_the_first_of_equals(dtype, largest):
    for size, k in (3, 3), (40, 1), (333, 10), (1000, 128), (64, 32):
        x = (normal(7, size) * 20).round().astype("int64").astype(dtype)
        x[1], x[2] = np.sort(x[1]), x[2, 0]
        x[3] = np.sort(x[3])[::-1]
        limits = np.iinfo(dtype) if x.dtype.kind != "f" else None
        odd = [limits.min, limits.max] if limits else [np.nan, -np.inf, np.inf, -0.0, 0.0]
        x[4], x[5] = RNG.choice(odd, size), odd[0]
        check("argsort", lambda x, k=k: x.topk(k, largest=largest), x)
    check("argsort", lambda x: x.topk(2, 0, largest), x)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
def test_concatenation(dtype):
    parts = [normal(3, size, 700).astype(dtype) for size in (1, 40, 2, 5, 9)]
    check("concatenate", lambda *xs: oars.concat(xs, 1), *parts)
    check("concatenate", lambda x, y: oars.concat([x[:, :, ::-3], y[:, 3:4], x], 2), *parts[:2])
    check("concatenate", lambda x: oars.stack(x.unbind(1), -1), parts[1])


@pytest.mark.parametrize("width", [1, 3, 8, 37])
@pytest.mark.parametrize("rows", [5, 9000])
def test_scatters_meet_their_updates_in_order(width, rows):
    x, updates, index = normal(rows, width), normal(300, width), RNG.integers(-rows, rows, 300)
    updates[::7] *= 1e8
    check("scatter_add", lambda x, u, i: x.index_add(i, 0, u), x, updates, index, order=1)
    check("scatter", lambda x, u, i: x.scatter(i, u), x, updates, index, order=1)
    check("scatter_add", lambda u, i: oars.scatter_nd(i[:, None], u, [rows, width]), updates, index)


@pytest.mark.parametrize(
    ("reduce", "kernel"),
    [
        ("assign", "scatter"),
        ("add", "scatter_add"),
        ("mul", "scatter_product"),
        ("amax", "scatter_max"),
    ],
)
def test_scatters_along_an_axis(reduce, kernel):
    x, updates, index = normal(6, 5, 4), normal(6, 5, 4), RNG.integers(0, 4, (6, 5, 4))
    for axis in range(3):
        check(kernel, partial(oars.put_along_axis, axis=axis, reduce=reduce), x, index, updates)


def test_a_scatter_out_of_range_raises_the_references_error():
    with oars.testing.jit("always"), pytest.raises(IndexError, match="index -4 is out of range"):
        oars.zeros([3, 2]).index_add(oars.to_tensor([0, -4]), 0, oars.ones([2, 2]))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_resizing(mode, layout):
    for dims, size in ((2, 3, 9, 6), (4, 300)), ((1, 5, 7, 70), (15, 2)):
        for antialias in False, True:
            options = {"mode": mode, "data_format": layout, "antialias": antialias}
            x = normal(*dims)
            check("mix", partial(F.interpolate, size=size, **options), x, order=1, tolerance=1e-6)


@pytest.mark.parametrize("rank", [2, 3])
def test_grid_sampling(rank):
    x, grid = normal(2, 6, *[5] * rank), normal(2, 19, 15, *[2] * (rank - 2), rank)
    check("mix", F.grid_sample, x, grid, order=rank - 1, tolerance=1e-5)
    last, first = [0, *range(2, rank + 2), 1], [0, rank + 1, *range(1, rank + 1)]

    def channels_last(x, grid):
        return F.grid_sample(x.transpose(first), grid, padding_mode="border")

    check("mix", channels_last, x.transpose(last).copy(), grid, order=1, tolerance=1e-5)


def test_wide_pooling():
    x = normal(2, 3, 40, 33).round(1)
    check("mix", lambda x: F.avg_pool2d(x, 15, 2, 7), x, order=1, tolerance=1e-6)
    x[0, 0, 3, 4], x[1, 1] = np.nan, -np.inf
    check("peaks", lambda x: F.max_pool2d(x, 15, 3, 7, True), x, order=1, tolerance=1e-6)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention(is_causal):
    def attention(*xs):
        return F.scaled_dot_product_attention(*xs, is_causal=is_causal)

    for queries, keys, size, width in (8, 1, 1, 3), (70, 200, 20, 64), (150, 97, 32, 7):
        arrays = normal(2, queries, 4, size), normal(2, keys, 2, size), normal(2, keys, 2, width)
        check("attention", attention, *arrays, order=1, tolerance=1e-5)


@pytest.mark.parametrize("dims", [(1, 2, 20, 100), (2, 1, 1, 100)])
@pytest.mark.parametrize("hidden", [False, -np.inf, -1e9])
def test_masked_attention_with_dropout(dims, hidden):
    seen = normal(*dims) > 0
    seen[0, 0, 0] = False
    mask = oars.to_tensor(np.where(seen, 0, hidden).astype("float32") if hidden else seen)

    def attention(*xs):
        return F.scaled_dot_product_attention(*xs, mask, 0.3)

    arrays = [normal(2, length, 2, 8) for length in (20, 100, 100)]
    check("attention", attention, *arrays, order=1, tolerance=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_a_few_queries_against_a_cache(dtype):
    def attention(*xs, **options):
        qkv = [x.astype(dtype) for x in xs[:3]]
        return F.scaled_dot_product_attention(*qkv, *xs[3:], **options).astype("float64")

    tolerance = 2e-2 if dtype == "bfloat16" else 1e-5
    for queries, heads, keys, size, width in (1, 6, 203, 64, 64), (2, 4, 9, 5, 43), (5, 2, 1, 8, 1):
        qkv = normal(2, queries, heads, size), normal(2, keys, 2, size), normal(2, keys, 2, width)
        seen = normal(2, 1, queries, keys) > 0
        seen[0, 0, 0] = False
        check("decoding", attention, *qkv, seen, order=dtype == "float32", tolerance=tolerance)
    check("decoding", partial(attention, is_causal=True), *qkv, tolerance=tolerance)
    qkv = [normal(2, length, 2, 8) for length in (3, 20, 20)]
    check("decoding", partial(attention, is_causal=True), *qkv, normal(3, 1), tolerance=tolerance)


def weights_by_hand(q, k, mask, masking):
    scores = oars.matmul(q, k, transpose_y=True) * 0.5 / 3**0.5
    if masking == "added":
        scores = scores + oars.where(mask, 0.0, -oars.inf)
    elif masking == "filled":
        scores = scores.masked_fill(~mask, -2.0)
    elif masking == "chosen":
        scores = oars.where(mask, scores, oars.full_like(scores, -1e9))
    return F.softmax(scores, -1)


@pytest.mark.parametrize("masking", [None, "added", "filled", "chosen"])
@pytest.mark.parametrize("dims", [(2, 3, 20), (3, 1)])
def test_attention_is_found_where_it_is_written_out(masking, dims):
    @oars.jit.to_static
    def attention(q, k, v, mask):
        return F.dropout(weights_by_hand(q, k, mask, masking), 0.2 * (dims[-1] > 1)) @ v

    qkv = normal(*dims, 8), normal(*dims[:-1], 30, 8), normal(*dims[:-1], 30, 5)
    mask = normal(*dims, 30) > 0
    mask[0, 0] = False
    kernel = "attention" if dims[-1] > 1 else "decoding"
    check(kernel, attention, *qkv, mask, order=masking != "added", tolerance=1e-5)


def test_attention_whose_weights_are_used_again_is_left_as_it_is():
    def attention(x, keeps):
        weights = weights_by_hand(x, x, None, None)
        return weights @ x, weights.max() if keeps else None

    for keeps in False, True:
        kernels = oars.jit.explain(attention, oars.randn([2, 20, 8]), keeps).kernels
        assert any("attention" in kernel.ops for kernel in kernels) != keeps


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_a_few_rows_times_a_large_matrix(dtype):
    def product(x, w, transposed):
        return oars.matmul(x.astype(dtype), w.astype(dtype), False, transposed).astype("float32")

    for rows, depth, columns in (1, 1031, 67), (3, 65, 2111):
        # Sums of these are exact in any order, and the weight's last bits must be rounded away.
        x, w = normal(rows, depth).round(), normal(depth, columns).round()
        w *= 1 + 2**-13 * ("16" in dtype)
        check("matmul", partial(product, transposed=False), x, w)
        check("matmul", partial(product, transposed=True), x[None], w.T.copy())


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("group_size", [-1, 64, 128])
def test_a_few_rows_times_a_quantized_weight(bits, group_size):
    algo, weight = f"weight_only_int{bits}", oars.to_tensor(normal(192, 24), "bfloat16")
    weight, scale = oars.nn.quant.weight_quantize(weight, algo, group_size=group_size)

    def linear(x):
        return oars.nn.quant.weight_only_linear(x, weight, None, scale, algo[-4:], None, group_size)

    for rows in 1, 6:
        check("quantized_product", linear, normal(rows, 192), order=1, tolerance=1e-6)


def test_attention_has_higher_derivatives_and_one_for_its_mask():
    arrays = [normal(1, 9, heads, 4, dtype="float64") for heads in (2, 1, 1)]
    check("attention", F.scaled_dot_product_attention, *arrays, order=2, tolerance=1e-12)
    mask = normal(9, 9, dtype="float64")
    check("attention", F.scaled_dot_product_attention, *arrays, mask, order=1, tolerance=1e-12)


def test_ctc_loss():
    logits, labels = normal(30, 6, 5), RNG.integers(1, 5, (6, 12)).astype("int32")
    frames, sizes = np.array([30, 0, 1, 12, 30, 0]), np.array([12, 0, 1, 12, 0, 3])

    def losses(*xs):
        return F.ctc_loss(*xs, reduction="none")

    check("ctc", losses, logits, labels, frames, sizes, order=1, tolerance=1e-6)
