"""Each way to shard, against plain training on the whole batch in this same process."""

import weakref

import numpy as np
import paddle
import paddle.distributed as dist
import pytest
from paddle import nn
from paddle.distributed.fleet.utils import mix_precision_utils, recompute
from paddle.distributed.sharding import group_sharded_parallel, save_group_sharded_model

dist.init_parallel_env()
rank, size = dist.get_rank(), dist.get_world_size()
WORDS = np.random.default_rng(0).integers(0, 16, (4, 8))
LEVELS = "os", "os_g", "p_g_os"


class Net(nn.Layer):
    """Its table is read again outside its own layer, one layer runs twice, and one is frozen."""

    def __init__(self, recomputes):
        super().__init__()
        self.table, self.recomputes = nn.Embedding(16, 16), recomputes
        self.layers = nn.LayerList(nn.Linear(16, 16) for _ in range(5))
        self.layers[1].weight.stop_gradient = True

    def forward(self, words):
        x = self.table(words)
        for layer in [*self.layers, self.layers[0]]:
            x = (recompute(layer, x) if self.recomputes else layer(x)).tanh()
        return x @ self.table.weight.T


def adamw(parameters):
    clip = nn.ClipGradByGlobalNorm(0.05)
    return paddle.optimizer.AdamW(0.01, epsilon=1e-3, parameters=parameters, grad_clip=clip)


def grouped(parameters):
    groups = [{"params": parameters[:1], "learning_rate": 0.5}, {"params": parameters[1:]}]
    return paddle.optimizer.Momentum(
        1.0, parameters=groups, grad_clip=nn.ClipGradByGlobalNorm(0.05)
    )


def build(level, rule=adamw, half=False, recomputes=False, compiles=False, scales=False, **options):
    paddle.seed(rank if level else 0)  # only the first rank's weights count
    model = Net(recomputes)
    optimizer = rule(model.parameters())
    if half:
        paddle.amp.decorate(model, optimizer, "O2", "bfloat16")
        mix_precision_utils.MixPrecisionLayer(model, "bfloat16")
        optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
    model = paddle.jit.to_static(model) if compiles else model
    scaler = paddle.amp.GradScaler(scales, 8.0, use_dynamic_loss_scaling=False)
    if not level:
        return model, optimizer, scaler
    return group_sharded_parallel(model, optimizer, level, scaler, **{"segment_size": 16} | options)


def loss_of(model, words):
    """A sharded model takes its own rows."""
    words = paddle.to_tensor(np.split(words, size)[rank] if hasattr(model, "_layer") else words)
    return nn.functional.cross_entropy(model(words).astype("float32"), 15 - words)


def train(model, optimizer, scaler, batches=WORDS):
    """Two batches add up to a step."""
    for step, words in enumerate(batches):
        scaler.scale(loss_of(model, words)).backward()
        if step % 2:
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
    return {key: x.astype("float32").numpy() for key, x in model.state_dict().items()}


def assert_same(got, want, label, tolerance=1e-5):
    assert list(got) == list(want)
    for key in want:
        np.testing.assert_allclose(got[key], want[key], 0, tolerance, err_msg=f"{label}: {key}")


def total(number):
    dist.all_gather_object(numbers := [], number)
    return sum(numbers)


WHOLE, START = train(*build(None)), train(*build(None), [])
assert all(abs(WHOLE[key] - START[key]).max() > 1e-3 for key in WHOLE if key != "layers.1.weight")

for level in LEVELS:
    for options in ({}, {"recomputes": True, "scales": True}, {"compiles": True}):
        assert_same(train(*build(level, **options)), WHOLE, f"{level}, {options}")
    assert_same(train(*build(level, grouped)), train(*build(None, grouped)), f"{level}, groups")

    # Master weights, and a whole state that a plain optimizer could load.
    train(*(plain := build(None, half=True)))
    train(*(sharded := build(level, half=True)))
    save_group_sharded_model(sharded[0], f"half {level}", sharded[1])
    got, want = (
        x["master_weights"]
        for x in (paddle.load(f"half {level}/model.pdopt"), plain[1].state_dict())
    )
    for x, y in zip(sharded[0].parameters(), plain[0].parameters()):
        if not x.stop_gradient:
            assert got[x.name].dtype == paddle.float32
            np.testing.assert_allclose(got[x.name], want[y.name], 0, 1e-3)

    # Resuming in a model that is built again: from the whole state, and from each rank's share.
    train(*(first := build(level)), WORDS[:2])
    save_group_sharded_model(first[0], level, first[1])
    whole_state = paddle.load(f"{level}/model.pdopt")
    for again, state in [(level, whole_state), (level, first[1].state_dict()), (None, whole_state)]:
        model, optimizer, scaler = build(again)
        model.set_state_dict(paddle.load(f"{level}/model.pdmodel"))
        optimizer.set_state_dict(state)
        assert_same(train(model, optimizer, scaler, WORDS[2:]), WHOLE, f"{level}, resumed")
    dist.all_gather_object(shares := [], first[1].state_dict())
    with pytest.raises(ValueError, match="this is the share of rank"):
        first[1].set_state_dict(shares[rank - 1])

    # One rank's overflow skips the step in all.
    model, optimizer, scaler = build(level, scales=True)
    model.table.weight.register_hook(lambda grad: grad * (np.inf if rank == 1 else 1))
    assert_same(train(model, optimizer, scaler), START, f"{level}, overflow", 0)

    # Each moment and gradient lies in one rank, and no rank has much more than its share.
    model, optimizer, _ = build(level)
    loss_of(model, WORDS[0]).backward()
    optimizer.step()
    trained = sum(x.size for x in model.parameters() if not x.stop_gradient)
    moments = sum(x.size for key, x in optimizer.state_dict().items() if "moment1" in key)
    grads = sum(x.size for x in model.parameters() if x.grad is not None)
    assert total(moments) == trained and moments <= trained / size + 256
    assert grads == (trained if level == "os" else moments)

# Memory itself: of the arrays that the layers computed with, only the owners' outlive them.
model, optimizer, _ = build("p_g_os")
arrays = []
for layer in model.layers:
    layer.register_forward_pre_hook(lambda layer, _: arrays.append(weakref.ref(layer.weight.array)))
for _ in range(20):  # by then the ops have launches
    loss = loss_of(model, WORDS[0])
    assert total(len({id(each()) for each in arrays if each() is not None})) == len(model.layers)
    loss.backward()
    optimizer.step()

# A layer's gradients leave before the pass goes on to earlier layers, so they never pile up.
model, optimizer, _ = build("os_g")
calls, counts = dist.get_group().channel.world.calls, []


def note_messages(layer, inputs):
    inputs[0].register_hook(lambda grad: counts.append(calls[0]))


for layer in model.layers[2:]:
    layer.register_forward_pre_hook(note_messages)
loss_of(model, WORDS[0]).backward()
assert np.diff(counts).tolist() == [2, 2]

# `grad` is this rank's own, and a parameter that is unfrozen later is averaged too.
plain = build(None)[0]
words = np.tile(np.split(WORDS[0], size)[rank], size)
got, want = (paddle.grad(loss_of(x, words), x.layers[0].weight)[0] for x in (model, plain))
np.testing.assert_allclose(got, want, 0, 1e-6)
results = []
for level in (None, "p_g_os"):
    parts = build(level)
    parts[0].layers[1].weight.stop_gradient = False
    results.append(train(*parts))
assert_same(*results, "unfrozen")

# An excluded layer stays whole, so one rank may read it; buffers follow the first rank's.
model = build("p_g_os", exclude_layer=["Embedding"], sync_buffers=True)[0]
assert rank or np.array_equal(model.table.weight, START["table.weight"])
model._layer.register_buffer("count", paddle.to_tensor(rank))
loss_of(model, WORDS[0])
assert model.count == 0

# Looking at gradients fetches nothing, and a copy into a new, deferred weight is a true copy.
layer, twin = nn.Linear(256, 256), nn.Linear(256, 256)
model, optimizer, _ = group_sharded_parallel(
    layer, adamw(layer.parameters()), "p_g_os", segment_size=0
)
twin.weight.set_value(layer.weight)
before = layer.weight.numpy()
model(paddle.ones([256])).sum().backward()
optimizer.step()
optimizer.clear_grad()
assert total(sum(x.grad is not None for x in model.parameters())) == 2
assert np.array_equal(twin.weight, before) and not np.array_equal(layer.weight.numpy(), before)

with pytest.raises(ValueError, match=r"disagree.*reading a sharded parameter\(table.weight"):
    model = build("p_g_os")[0]
    dist.barrier() if rank else model.table.weight.numpy()
