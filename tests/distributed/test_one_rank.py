"""Fleet's layers in a process on its own."""

import copy
import random

import numpy as np
import pytest
from oars.distributed.fleet import meta_parallel as parallel
from oars.distributed.fleet.recompute import recompute, recompute_sequential
from oars.distributed.fleet.utils import mix_precision_utils
from oars.distributed.fleet.utils import sequence_parallel_utils as sequences

import oars
from oars import nn


@pytest.mark.parametrize(
    "kind",
    [
        parallel.ColumnParallelLinear,
        parallel.RowParallelLinear,
        sequences.ColumnSequenceParallelLinear,
        sequences.RowSequenceParallelLinear,
    ],
)
def test_a_parallel_linear_is_a_linear(kind):
    layer, plain, x = kind(3, 2, has_bias=True), nn.Linear(3, 2), oars.rand([4, 3])
    layer.bias.set_value(oars.ones([2]))
    plain.load_state_dict(layer.state_dict())
    assert layer(sequences.GatherOp.apply(x)).tolist() == plain(x).tolist()


def test_a_parallel_vocabulary():
    logits = parallel.VocabParallelEmbedding(5, 4)(oars.to_tensor([[1, 4]]))
    labels = oars.to_tensor([[3, -100]])
    want = nn.functional.cross_entropy(logits, labels, reduction="none").unsqueeze(-1)
    np.testing.assert_allclose(parallel.ParallelCrossEntropy()(logits, labels), want, 1e-6)


@pytest.mark.parametrize("interval", [0, 2])
def test_a_pipeline_runs_as_one_stage(interval):
    def head(table, x):
        return x @ table.weight.T

    steps = [parallel.SharedLayerDesc("words", nn.Embedding, None, "weight", 5, 3), oars.tanh]
    steps += [
        parallel.LayerDesc(nn.Linear, 3, 3),
        parallel.SharedLayerDesc("words", nn.Layer, head),
    ]
    model = parallel.PipelineLayer(steps, num_stages=1, recompute_interval=interval)
    assert list(model.state_dict()) == ["shared_layers.words.weight", "2.weight", "2.bias"]
    table, weight, bias = model.parameters()
    (want,) = oars.grad(((table[1:2].tanh() @ weight + bias) @ table.T).sum(), table)
    model(oars.to_tensor([1])).sum().backward()
    np.testing.assert_allclose(table.grad, want, 1e-5, 1e-6)
    with pytest.raises(ValueError, match="num_stages is 2, but pp_degree is 1"):
        parallel.PipelineLayer(steps, num_stages=2)


@pytest.mark.parametrize(
    ("method", "parts"), [("uniform", [0, 3, 7]), ("layer:tanh", [0, 4, 7]), ([0, 1], [0, 1, 7])]
)
def test_a_pipeline_is_cut_into_stages(method, parts):
    grid = oars.distributed.fleet.CommunicateTopology(["pipe"], [2])
    steps = [abs, oars.tanh, abs, nn.Tanh(), parallel.LayerDesc(nn.Tanh), oars.tanh, abs]
    stage = parallel.PipelineLayer(steps, topology=grid, seg_method=method)
    assert (stage.segment_parts, stage.run_function) == (parts, steps[: parts[1]])
    with pytest.raises(ValueError, match="does not cut these 7 layers into 2 stages"):
        parallel.PipelineLayer(steps, topology=grid, seg_method="layer:abs")


def test_a_tracked_stream_leaves_the_main_one_and_is_recomputed():
    def noisy(x):
        with parallel.get_rng_state_tracker().rng_state():
            return x * oars.rand([3]) * random.random() * np.random.rand()

    parallel.model_parallel_random_seed(3)
    x = oars.ones([3], requires_grad=True)
    (y := recompute(noisy, x)).sum().backward()
    np.testing.assert_allclose(x.grad, y.detach(), 1e-6)
    first = oars.rand([2]).tolist()
    oars.seed(3)
    assert oars.rand([2]).tolist() == first


def test_recompute_sequential():
    net = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1))
    (want,) = oars.grad(net(x := oars.rand([3, 2])).sum(), net[0].weight)
    recompute_sequential({"segments": 2}, net, x).sum().backward()
    np.testing.assert_allclose(net[0].weight.grad, want, 1e-6)


def test_main_grad_keeps_what_bfloat16_would_lose():
    model = nn.Linear(1, 1, nn.initializer.Constant(0), False).bfloat16()
    mix_precision_utils.MixPrecisionLayer(model, "bfloat16")
    inner = oars.optimizer.SGD(1.0, model.parameters())
    optimizer = mix_precision_utils.MixPrecisionOptimizer(inner)
    for x in (256, 1, -256):
        model(oars.full([1], x, "bfloat16")).backward()
    assert (model.weight.main_grad.item(), model.weight.grad) == (1, None)
    optimizer.step()
    optimizer.clear_grad()
    assert (model.weight.item(), model.weight.main_grad.item()) == (-1, 0)
    (twin := copy.deepcopy(model))(oars.ones([1], "bfloat16")).backward()
    assert (twin.weight.main_grad.item(), model.weight.main_grad.item()) == (1, 0)


def test_what_libraries_do_on_import():
    assert oars.distributed.Shard(1).is_shard(1) and oars.distributed.Replicate().is_replicated()
    assert (oars.LongTensor | None) and oars.LongTensor([1]).dtype == oars.int64
    assert oars.jit.marker.unified(abs) is abs and not oars.CPUPlace().is_xpu_pinned_place()


def test_a_result_that_let_go_of_its_memory_starts_a_backward_pass():
    x = oars.ones([2], requires_grad=True)
    (y := x * 3)._share_buffer_to(kept := oars.empty_like(y))
    y._clear_dataptr()
    y.backward(oars.ones([2]))
    assert kept.tolist() == x.grad.tolist() == [3, 3]
