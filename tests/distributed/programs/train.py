"""Trains in several ways on the same batches, however many ranks, and saves the weights."""

import contextlib
import warnings

import numpy as np
import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet.utils import mix_precision_utils, recompute

warnings.simplefilter("error")  # so that to_static must compile
fleet.init(is_collective=True)
rank, size = dist.get_rank(), dist.get_world_size()
draw = np.random.default_rng(0)
IMAGES, LABELS = draw.normal(1, 2, (4, 16, 3, 8, 8)).astype("f4"), draw.integers(0, 4, (4, 16))


class Net(nn.Layer):
    def __init__(self, recomputes=False):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.Tanh(), nn.Flatten()
        )
        self.hidden, self.head = nn.Linear(288, 300), nn.Linear(300, 4)
        self.rare, self.unused, self.recomputes = nn.Linear(300, 4), nn.Linear(2, 2), recomputes

    def forward(self, x, rare=None):
        x = self.features(x)
        x = (recompute(self.hidden, x) if self.recomputes else self.hidden(x)).tanh()
        return self.head(x) if rare is None else self.head(x) + self.rare(x) * rare


def new_net(**options):
    paddle.seed(rank)  # only the first rank's weights count
    return nn.SyncBatchNorm.convert_sync_batchnorm(Net(**options))


def momentum(model):
    return paddle.optimizer.Momentum(0.05, parameters=model.parameters(), weight_decay=0.1)


def train(model, accumulates=False, has_rare_branch=False, has_main_grads=False):
    optimizer = fleet.distributed_optimizer(momentum(model))
    if has_main_grads:
        mix_precision_utils.MixPrecisionLayer(model)
        optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
    own = slice(rank * 16 // size, (rank + 1) * 16 // size)
    for step, (images, labels) in enumerate(zip(IMAGES, LABELS)):
        rare = (paddle.arange(16) >= 13).astype("float32")[own, None]
        waits = accumulates and step % 2 == 0
        with model.no_sync() if waits else contextlib.nullcontext():
            extra = [rare] if has_rare_branch and rare.any() else []
            logits = model(paddle.to_tensor(images[own]), *extra)
        nn.functional.cross_entropy(logits, paddle.to_tensor(labels[own])).backward()
        if waits:
            first = model.parameters()[0]
            dist.all_gather(grads := [], getattr(first, "main_grad", first.grad))
            assert size == 1 or not paddle.allclose(grads[0], grads[1])
        else:
            optimizer.step()
            optimizer.clear_grad()
    return model.state_dict()


def fit():
    model = paddle.Model(new_net(), [paddle.static.InputSpec([None, 3, 8, 8])])
    model.prepare(momentum(model), nn.CrossEntropyLoss())
    columns = [paddle.to_tensor(each.reshape(64, *each.shape[2:])) for each in (IMAGES, LABELS)]
    model.fit(paddle.io.TensorDataset(columns), batch_size=16 // size, shuffle=False, verbose=0)
    return model.network.state_dict()


results = {
    "plain": train(paddle.DataParallel(new_net())),
    "small buckets": train(paddle.DataParallel(new_net(), comm_buffer_size=0)),
    "accumulated": train(paddle.DataParallel(new_net()), accumulates=True),
    "main_grad": train(paddle.DataParallel(new_net()), accumulates=True, has_main_grads=True),
    "a branch that only one rank takes": train(
        paddle.DataParallel(new_net(), find_unused_parameters=True), has_rare_branch=True
    ),
    "compiled inside": train(paddle.DataParallel(paddle.jit.to_static(new_net()))),
    "compiled outside": train(paddle.jit.to_static(paddle.DataParallel(new_net()))),
    "fleet, recomputing": train(fleet.distributed_model(new_net(recomputes=True))),
    "Model": fit(),
}
paddle.save(results, f"weights.{rank}")
