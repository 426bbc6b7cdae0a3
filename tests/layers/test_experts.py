import pytest
from oars.incubate.nn import functional as fused
from oars.nn import functional as F

import oars


def permuted(routes, counts, **options):
    x, chances = oars.to_tensor([[5.0], [7.0]]), oars.ones([2, 1])
    return F.moe_permute(x, None, oars.to_tensor(routes), chances, 2, counts, 1, **options)[0]


def test_a_buffer_size_takes_the_place_of_the_counts():
    assert permuted([[1], [0]], [], override_buffer_size=3).tolist() == [[7], [5], [0]]
    with pytest.raises(ValueError, match="rows must be below 1"):
        permuted([[1], [0]], [], override_buffer_size=1)


@pytest.mark.parametrize(("expert", "words"), [(2, "from -1 to 1"), (0, r"must be \[1, 1\]")])
def test_routes_that_do_not_fit(expert, words):
    with pytest.raises(ValueError, match=words):
        permuted([[expert], [0]], [1, 1])


def test_experts_on_several_ranks():
    x, gates = oars.arange(1.0, 5).unsqueeze(1), oars.eye(4)
    rows, *_ = fused.moe_gate_dispatch_permute(x, gates, None, 1, 1, 2)
    assert rows.squeeze().tolist() == [[1, 3], [2, 4]]
    places = fused.build_src_rank_and_local_expert_id(oars.to_tensor([1, 0, 2, 1]), [1, 0, 2, 1], 2)
    assert [each.tolist() for each in places] == [[0, 1, 1, 1], [0, 0, 0, 1]]
    ids = fused.expand_modality_expert_id(oars.to_tensor([[0, 0], [1, 1]]), 2, 2, 1, True)
    assert ids.tolist() == [[2, 6], [3, 7]]
    weights, index = oars.to_tensor([[0.3, 0.0], [0.1, 0.2]]), oars.to_tensor([[1, 0], [2, 3]])
    assert fused.moe_combine_no_weight(x, weights, index).tolist() == [[2], [7]]


def test_each_expert_has_its_own_product():
    x = oars.arange(1.0, 4).unsqueeze(1)
    assert fused.batched_gemm(x, x[:2].unsqueeze(1), [1, 2]).tolist() == [[1], [4], [6]]
    assert fused.batched_gemm(x, x, [1, 2], trans_lhs=True).tolist() == [[[1]], [[13]]]


@pytest.mark.parametrize(
    ("use_pad", "reverse", "sources", "rows", "local"),
    [
        (True, False, [0, 1, 2, 3], [[0, 1, 2], [0, 0, 0]], [0, 3, 1]),
        (False, False, [0, 1, 2], [[0, 1, 2], [0, 0, 0]], [0, 2, 1]),
        (False, True, [1, 2, 2], [[0, 0, 2], [0, 0, 1]], [0, 2, 1]),
    ],
)
def test_a_rank_takes_the_tokens_of_its_own_experts(use_pad, reverse, sources, rows, local):
    x, chosen = oars.arange(1.0, 4).unsqueeze(1), oars.to_tensor([[1, 0], [1, 0], [2, 1]], "int32")
    given = x, oars.ones([3, 2]), chosen, 2, 2, 3, use_pad, 1, 3, reverse
    y, weights, *others = fused.moe_gate_dispatch_partial_nosoftmaxtopk(*given)
    assert [each.tolist() for each in others] == [rows, sources, [2, 3, 1], local]
    assert y.flatten().tolist() == [(token + 1) % 4 for token in sources]
    assert weights.tolist() == [[not reverse, 0], [1, 0], [1, reverse]]
