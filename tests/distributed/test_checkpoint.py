import numpy as np
import pytest

import oars
from _oars.formats import shard_index
from oars import distributed as dist
from oars import nn

A, B = np.arange(8, dtype="f4").reshape(2, 4), -np.arange(8, dtype="f4").reshape(2, 4)
QKV = np.arange(8, dtype="f4")[None]
HEADS = "num_heads=4, num_key_value_groups=2"
SEPARATE = {"q": QKV[:, :4], "k": QKV[:, 4:6], "v": QKV[:, 6:]}
CONVERSIONS = [
    (["a^T -> b"], {"a": A}, {"b": A.T}),
    (["a, b -> c, axis=0"], {"a": A, "b": B}, {"c": np.vstack([A, B])}),
    (["a -> b[0:2], axis=1"], {"a": A}, {"b_0": A[:, :2], "b_1": A[:, 2:]}),
    (["a -> b, permute='[2, 0, 1]'"], {"a": A[None]}, {"b": A[None].transpose(2, 0, 1)}),
    (["a -> b", "b^T -> c"], {"a": A, "kept": B}, {"c": A.T, "kept": B}),
    (["a -> b, src_dtype='float32', dst_dtype='float16'"], {"a": A}, {"b": A.astype("f2")}),
    (["a^T, b^T -> c, fused_ffn"], {"a": A, "b": B}, {"c": np.hstack([A.T, B.T])}),
    ([f"q, k, v -> c, fused_qkv, {HEADS}"], SEPARATE, {"c": QKV[:, [0, 1, 4, 6, 2, 3, 5, 7]]}),
    ([f"q, k, v -> c, fused_qkv_old, {HEADS}"], SEPARATE, {"c": QKV}),
    (["a.$LAYER_ID^T -> b.$LAYER_ID"], {"a.0": A, "a.10": B}, {"b.0": A.T, "b.10": B.T}),
    (["a.$LAYER_ID.$EXPERT_ID -> b.$EXPERT_ID.$LAYER_ID"], {"a.1.2": A}, {"b.2.1": A}),
]
ONE_WAY = [
    (["a.* -> b, axis=0"], {"a.10": A, "a.2": B}, {"b": np.vstack([B, A])}),
    (["a.$LAYER_ID_OFFSET -> b.$LAYER_ID_OFFSET"], {"a.1": A}, {"b.0": A}),
    (["a -> b", "a^T -> c", "d -> _"], {"a": A, "d": B}, {"b": A, "c": A.T}),
]


def holding(arrays):
    layer = nn.Layer()
    tensors = {name: oars.to_tensor(x) for name, x in arrays.items()}
    layer.sharded_state_dict = lambda: dist.build_sharded_state_dict(tensors)
    return layer


def assert_holds(tensors, arrays):
    assert tensors.keys() == arrays.keys()
    for name, want in arrays.items():
        np.testing.assert_array_equal(tensors[name].numpy(), want, strict=True)


@pytest.mark.parametrize(("statements", "before", "after"), CONVERSIONS + ONE_WAY)
def test_statements_convert(statements, before, after, tmp_path):
    config = {"aoa_statements": statements}
    assert_holds(dict(holding(before).full(config)), after)
    oars.save(before, tmp_path / "model.safetensors", safetensors=True)
    targets = {name: oars.to_tensor(np.ones_like(x)) for name, x in after.items()}
    dist.load_state_dict(targets, tmp_path, aoa_config=config, safetensors=True)
    assert_holds(targets, after)


@pytest.mark.parametrize(("statements", "before", "after"), CONVERSIONS)
def test_statements_reverse(statements, before, after):
    config = {"aoa_statements": statements, "aoa_config_reverse": True}
    assert_holds(dict(holding(after).full(config)), before)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("a -> c", "has nothing for b"),
        ("c -> b", "need c, which"),
        ("a^T -> b", r"b has shape \[2, 4\], but .* gives \[4, 2\]"),
        ("a -> b, c, d, axis=1", "cannot apply 'a -> b, c, d, axis=1'"),
        ("a -> b, size=1", "unknown attribute size"),
        ("a b", "expected a statement"),
    ],
)
def test_a_bad_conversion_is_named(statement, words, tmp_path):
    dist.save_state_dict({"a": oars.to_tensor(A)}, tmp_path)
    with pytest.raises(ValueError, match=f"^load_state_dict: .*{words}"):
        config = {"aoa_statements": [statement]}
        dist.load_state_dict({"b": oars.zeros([2, 4])}, tmp_path, aoa_config=config)


def test_nothing_is_loaded_from_a_checkpoint_that_lacks_a_source(tmp_path):
    dist.save_state_dict({"a": oars.ones([1])}, tmp_path)
    targets = {"a": oars.zeros([1]), "b": oars.zeros([1])}
    with pytest.raises(ValueError, match="need c"):
        dist.load_state_dict(targets, tmp_path, aoa_config={"aoa_statements": ["c -> b"]})
    assert targets["a"].item() == 0


def test_nested_state_and_what_is_missing(tmp_path):
    dist.save_state_dict({"x": {"a": oars.to_tensor(A)}, "n": oars.to_tensor(3)}, tmp_path / "new")
    state = {"x": {"a": oars.zeros([2, 4])}, "n": oars.to_tensor(0), "more": oars.ones([1])}
    with pytest.warns(UserWarning, match="has nothing for more"):
        dist.load_state_dict(state, tmp_path / "new")
    assert (state["x"]["a"].tolist(), state["n"].item()) == (A.tolist(), 3)
    with pytest.raises(FileNotFoundError, match="no checkpoint in"):
        dist.load_state_dict(state, tmp_path)


def test_an_optimizers_state_follows_its_weights(tmp_path):
    def stepped(name, shape, slope):
        layer = nn.Layer()
        setattr(layer, name, weight := layer.create_parameter(shape, dtype="bfloat16"))
        optimizer = oars.optimizer.AdamW(parameters=[weight], multi_precision=True)
        (weight * slope).sum().backward()
        optimizer.step()
        return optimizer.sharded_state_dict(layer.sharded_state_dict())

    dist.save_state_dict(old := stepped("a", [2, 4], oars.to_tensor(A / 3)), tmp_path)
    config = {"aoa_statements": ["a^T -> b", "b -> b, dtype='bfloat16'"]}
    dist.load_state_dict(new := stepped("b", [4, 2], 0), tmp_path, aoa_config=config)
    kinds = ["w", "moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc"]
    want = {f"b.{kind}_0": old[f"a.{kind}_0"].local_tensor.numpy().T for kind in kinds}
    assert_holds({key: each.local_tensor for key, each in new.items()}, want)


@pytest.mark.parametrize("filename", [None, "all"])
def test_a_programs_persistables(filename, tmp_path):
    oars.enable_static()
    try:
        with oars.static.program_guard(main := oars.static.Program(), oars.static.Program()):
            layer, executor = nn.Linear(4, 1), oars.static.Executor()
            oars.optimizer.Adam().minimize(loss := layer(oars.static.data("x", [2, 4])).sum())

        def losses():
            return [executor.run(main, {"x": A * n}, [loss])[0].item() for n in (1, -2, 3)]

        losses()
        dist.io.save_persistables(executor, tmp_path / "state", main, filename)
        want = losses()
        dist.io.load_persistables(executor, tmp_path / "state", main, filename)
        assert losses() == want and dist.io.is_persistable(layer.weight)
        assert (tmp_path / "state" / (filename or layer.weight.name)).is_file()
    finally:
        oars.disable_static()


def write_blocks(folder, blocks):
    """As ranks that each held a part of `a` would: an offset, a shape, a range and the elements."""
    index = shard_index.Metadata({"a": []}, {})
    for rank, (start, shape, span, elements) in enumerate(blocks):
        oars.save({"a": oars.to_tensor(elements)}, folder / (name := f"{rank}_0.distcp"))
        place = shard_index.LocalTensorIndex("a", start, bool(span), span, None, shape)
        index.storage_metadata[place] = name
        described = shard_index.LocalTensorMetadata(start, shape, "float32", (2, 4))
        index.state_dict_metadata["a"].append(described)
    with open(folder / "0.metadata", "wb") as file:
        shard_index.write_index(file, index)


def test_blocks_of_several_ranks_are_joined(tmp_path):
    right = A[:, 2:].ravel()
    blocks = [((0, 0), (2, 2), None, A[:, :2])]
    blocks += [((0, 2), (2, 2), (0, 3), right[:3]), ((0, 2), (2, 2), (3, 4), right[3:])]
    write_blocks(tmp_path, blocks)
    dist.load_state_dict(state := {"a": oars.zeros([2, 4])}, tmp_path)
    assert_holds(state, {"a": A})
    dist.load_state_dict(state, tmp_path, aoa_config={"aoa_statements": ["a -> a, fused_ffn"]})
    assert_holds(state, {"a": A[:, [0, 2, 1, 3]]})
    write_blocks(tmp_path, blocks[:2])
    with pytest.raises(ValueError, match="7 of the 8 elements of a"):
        dist.load_state_dict(state, tmp_path)
