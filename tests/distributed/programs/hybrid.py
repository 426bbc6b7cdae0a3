"""Fleet's degrees, against plain layers on the whole batch in this same process."""

import numpy as np
import paddle
import paddle.distributed as dist
import pytest
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as parallel
from paddle.distributed.fleet.utils import sequence_parallel_utils as sequences
from paddle.distributed.sharding import group_sharded_parallel

rank, size = dist.get_rank(), dist.get_world_size()
WORDS = np.random.default_rng(0).integers(0, 12, (3, 8, 4))
LABELS = np.where(WORDS == 3, -100, 11 - WORDS)


def start(**degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {f"{kind}_degree": degree for kind, degree in degrees.items()}
    rows = 8 * degrees.get("mp", 1) * degrees.get("pp", 1) // size
    strategy.pipeline_configs = {"accumulate_steps": rows // 2, "micro_batch_size": 2}
    strategy.hybrid_configs = {"pp_configs": {"delay_scale_loss": "dp" in degrees}}
    fleet.init(is_collective=True, strategy=strategy)
    return fleet.get_hybrid_communicate_group()


def batches(hcg=None):
    count = place = 0
    if hcg:
        count = hcg.get_sharding_parallel_world_size()
        place = hcg.get_data_parallel_rank() * count + hcg.get_sharding_parallel_rank()
        count *= hcg.get_data_parallel_world_size()
    for batch in zip(WORDS, LABELS):
        yield [paddle.to_tensor(np.split(each, count or 1)[place]) for each in batch]


class Block(nn.Layer):
    def __init__(self, kind):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        if kind == "plain":
            self.up, self.down = nn.Linear(8, 16), nn.Linear(16, 8)
            return
        columns, rows = parallel.ColumnParallelLinear, parallel.RowParallelLinear
        if kind == "sequence":
            columns, rows = (
                sequences.ColumnSequenceParallelLinear,
                sequences.RowSequenceParallelLinear,
            )
            for each in self.norm.parameters():
                sequences.mark_as_sequence_parallel_parameter(each)
        self.up = columns(8, 16, has_bias=True, gather_output=kind == "gathered")
        self.down = rows(16, 8, input_is_parallel=kind != "gathered")

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).tanh())


class Net(nn.Layer):
    def __init__(self, kind):
        super().__init__()
        is_plain, self.kind = kind == "plain", kind
        self.table = (nn.Embedding if is_plain else parallel.VocabParallelEmbedding)(12, 8)
        self.block = Block(kind)
        self.head = (
            nn.Linear(8, 12, None, False)
            if is_plain
            else parallel.ColumnParallelLinear(8, 12, gather_output=False)
        )
        self.loss = (
            nn.functional.softmax_with_cross_entropy
            if is_plain
            else parallel.ParallelCrossEntropy()
        )

    def forward(self, words, labels):
        x = self.table(words)
        if self.kind == "sequence":
            x = sequences.GatherOp.apply(self.block(sequences.ScatterOp.apply(x)))
        else:
            x = self.block(x)
        return self.loss(self.head(x), labels[..., None]).mean()


def adamw(model):
    clip = nn.ClipGradByGlobalNorm(0.05)
    return paddle.optimizer.AdamW(0.01, epsilon=1e-3, parameters=model.parameters(), grad_clip=clip)


def train(model, optimizer, data, scaler=None):
    scaler = scaler or paddle.amp.GradScaler(False)
    for batch in data:
        scaler.scale(model(*batch)).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()


def new_scaler():
    return fleet.distributed_scaler(
        paddle.amp.GradScaler(True, 8.0, use_dynamic_loss_scaling=False)
    )


def assert_same(got, want, label):
    assert got and got.keys() <= want.keys()
    for key, x in got.items():
        np.testing.assert_allclose(x.numpy(), want[key].numpy(), 0, 1e-5, err_msg=f"{label}: {key}")


def new_net(kind, source="start"):
    dist.load_state_dict((net := Net(kind)).sharded_state_dict(), source)
    return net


paddle.seed(0)
dist.save_state_dict((whole := Net("plain")).state_dict(), "start")
train(whole, whole_optimizer := adamw(whole), batches())

LAYOUTS = {
    2: [{"mp": 2}, {"sharding": 2}],
    4: [{"mp": 4}, {"dp": 2, "mp": 2}, {"sharding": 2, "mp": 2}, {"dp": 2, "sharding": 2}],
}
for number, degrees in enumerate(LAYOUTS[size]):
    hcg = start(**degrees)
    for kind in ("split", "gathered", "sequence", "compiled")[:: size // 2]:
        net = new_net(kind)
        sequences.register_sequence_parallel_allreduce_hooks(net, 1, False)
        model = fleet.distributed_model(paddle.jit.to_static(net) if kind == "compiled" else net)
        optimizer = fleet.distributed_optimizer(adamw(net))
        train(model, optimizer, batches(hcg), new_scaler() if kind == "gathered" else None)
        assert_same(dict(net.full()), whole.state_dict(), f"{degrees}, {kind}")

    # The slices, and the shares of the optimizer's state, join in a checkpoint.
    state = net.sharded_state_dict()
    dist.save_state_dict({"net": state, "adam": optimizer.sharded_state_dict(state)}, f"{number}")
    assert_same(dist.load_merged_state_dict(f"{number}", "net"), whole.state_dict(), degrees)
    moments = dist.load_merged_state_dict(f"{number}", "adam")
    want = whole_optimizer.sharded_state_dict(whole.sharded_state_dict())
    assert moments.keys() == want.keys()
    assert_same(moments, {key: x.local_tensor for key, x in want.items()}, degrees)
    if "sharding" in degrees:
        assert len(optimizer.state_dict()) < len(want)
        group, dp_group = hcg.get_sharding_parallel_group(), hcg.get_data_parallel_group()
        for level in ("os", "os_g", "p_g_os") if size == 4 else ():
            net, options = new_net("split"), {"segment_size": 8, "dp_group": dp_group}
            model, optimizer, _ = group_sharded_parallel(
                net, adamw(net), level, None, group, **options
            )
            train(model, optimizer, batches(hcg))
            assert_same(dict(net.full()), whole.state_dict(), f"{degrees}, {level}")

hcg = start(mp=2)
group, place = hcg.get_model_parallel_group(), hcg.get_model_parallel_rank()
assert group.ranks == [rank - place, rank - place + 1]
net = Net("split")
assert net.block.up.weight.shape == net.block.down.weight.shape == [8, 8]

# Slices and the tracked stream differ among the ranks, and the main stream does not.
with parallel.get_rng_state_tracker().rng_state():
    tracked = paddle.rand([2])
for x, is_same in [(net.head.weight, False), (tracked, False), (paddle.rand([2]), True)]:
    dist.all_gather(found := [], x, group)
    assert bool(paddle.equal_all(*found)) == is_same

with pytest.raises(ValueError, match=r"table\.weight differs among the tensor-parallel ranks"):
    dist.save_state_dict(net.state_dict(), "lossy")
with pytest.raises(AssertionError, match=r"shape \[8, 3\] does not split among 2"):
    parallel.ColumnParallelLinear(8, 3)
for stray in (-2, 12):
    with pytest.raises((ValueError, IndexError)):
        net.table(paddle.to_tensor([stray]))
    with pytest.raises((ValueError, IndexError)):
        net.loss(paddle.ones([1, 6]), paddle.to_tensor([stray]))

# A rank whose logits are all masked, and inputs that only the first rank has right.
logits = paddle.full([1, 6], -np.inf if place else 1e4, requires_grad=True)
(loss := net.loss(logits, paddle.to_tensor([2]))).backward()
assert abs(loss.item() - np.log(6)) < 1e-6 and logits.grad.isfinite().all()
words, labels = next(batches())
assert fleet.distributed_model(net)(words[: 8 - place] * (1 - place), labels) == net(words, labels)

# A bias that is not split stays equal, even if its ranks give it different gradients.
optimizer = fleet.distributed_optimizer(paddle.optimizer.SGD(1.0, [bias := net.block.down.bias]))
(bias * (1 + place)).sum().backward()
optimizer.step()
assert (bias == -1).all()

# A fused weight is laid out for the ranks that will hold it.
dist.save_state_dict({"gate": paddle.arange(4.0)[None], "up": -paddle.arange(4.0)[None]}, "apart")
fused = dist.build_sharded_state_dict({"both": paddle.zeros([1, 4])}, {"both": 1})
dist.load_state_dict(fused, "apart", aoa_config={"aoa_statements": ["gate, up -> both, fused_ffn"]})
assert fused["both"].local_tensor.tolist() == [[[0, 1, 0, -1], [2, 3, -2, -3]][place]]


def head(table, x):
    return x @ table.weight.T


def pipeline(kind, **options):
    """Its first and last stages share a table."""
    table = parallel.SharedLayerDesc("table", nn.Embedding, None, "weight", 12, 8)
    tied = parallel.SharedLayerDesc("table", nn.Embedding, head, "weight", 12, 8)
    steps = [table, *[parallel.LayerDesc(Block, kind)] * 4, tied]
    return parallel.PipelineLayer(steps, loss_fn=mean_loss, seg_method="layer:Block", **options)


def mean_loss(logits, labels):
    return nn.functional.softmax_with_cross_entropy(logits, labels[..., None]).mean()


start()
paddle.seed(0)
dist.save_state_dict((whole := pipeline("plain")).state_dict(), "stages")
losses = []
train(lambda x, y: losses.append(mean_loss(whole(x), y)) or losses[-1], adamw(whole), batches())
PIPELINES = {
    2: [{"pp": 2}, {"dp": 2}],
    4: [{"pp": 4}, {"pp": 2, "mp": 2}, {"pp": 2, "dp": 2}, {"pp": 2, "sharding": 2}],
}
for degrees in PIPELINES[size]:
    hcg = start(**degrees)
    net = pipeline("split", recompute_interval=int("mp" in degrees))
    dist.load_state_dict(net.sharded_state_dict(), "stages")
    assert len(net.run_function) <= 4 // degrees.get("pp", 1) + 2
    model, optimizer = fleet.distributed_model(net), fleet.distributed_optimizer(adamw(net))
    first = model.eval_batch(next(batches(hcg)), compute_loss=True)
    found = [model.train_batch(x, optimizer, scaler=new_scaler()) for x in batches(hcg)]
    mean = fleet.util.all_reduce([x.item() for x in (first, *found)]) / size
    np.testing.assert_allclose(mean, [x.item() for x in (losses[0], *losses)], 1e-5)
    assert_same(dict(net.full()), whole.state_dict(), degrees)

# `split`, in static mode: one step of a table, columns and rows, against the same unsplit.
start(mp=size)
paddle.enable_static()
results = []
for parts in (1, size):

    def weight(shape, axis, parts=parts):
        values = np.random.default_rng(0).normal(size=shape).astype("f4")
        return nn.initializer.Assign(np.split(values, parts, axis)[rank % parts])

    with paddle.static.program_guard(main := paddle.static.Program(), paddle.static.Program()):
        x = paddle.static.data("x", [None, 4], "int64")
        x = dist.split(x, (12, 8), "embedding", 0, parts, weight_attr=weight((12, 8), 0))
        x = dist.split(x, (8, 4), "linear", 1, parts, weight_attr=weight((8, 4), 1)).tanh()
        loss = (
            dist.split(x, (4, 2), "linear", 0, parts, weight_attr=weight((4, 2), 0)).square().mean()
        )
        paddle.optimizer.SGD(0.1).minimize(loss)
    results.append([paddle.static.Executor().run(main, {"x": x}, [loss])[0] for x in WORDS])
np.testing.assert_allclose(*results, 1e-5)
