"""Times the operators of detection models, on oars and on Paddle.

python benchmarks/vision_ops.py PEERS_PYTHON

Each engine runs in a process of its own. The sizes are those of an 800 by 1216 image.
"""

import json
import subprocess
import sys

import numpy as np
from timing import clean_environment, seconds


def boxes(rng, count, longest):
    corner = rng.uniform(0, (1216, 800), (count, 2))
    far = np.minimum(corner + rng.uniform(8, longest, (count, 2)), (1216, 800))
    return np.concatenate([corner, far], 1).astype("float32")


def cases(paddle):
    """Each one's name, its function, and the shapes of the inputs that get gradients."""
    ops, rng, tensor = paddle.vision.ops, np.random.default_rng(0), paddle.to_tensor

    def pooling(op, count, longest, *options):
        rois, counts = tensor(boxes(rng, count, longest)), tensor([count], "int32")
        return lambda x: op(x, rois, counts, *options)

    fine, coarse = [(1, 256, 200, 304)], [(1, 256, 50, 76)]
    yield "roi_align, 512 to 7x7", pooling(ops.roi_align, 512, 224, 7, 1 / 4, 0), fine
    yield "roi_align, 128 to 14x14", pooling(ops.roi_align, 128, 224, 14, 1 / 4, 0), fine
    yield "roi_align, 2 samples", pooling(ops.roi_align, 512, 600, 7, 1 / 16, 2), coarse
    yield "roi_pool, 512 to 7x7", pooling(ops.roi_pool, 512, 600, 7, 1 / 16), coarse
    yield (
        "psroi_pool, 300 to 7x7",
        pooling(ops.psroi_pool, 300, 600, 7, 1 / 16),
        [(1, 1029, 50, 76)],
    )
    yield (
        "deform_conv2d, 256 channels",
        lambda x, offset, weight, mask: ops.deform_conv2d(x, offset, weight, padding=1, mask=mask),
        [*coarse, (1, 18, 50, 76), (256, 256, 3, 3), (1, 9, 50, 76)],
    )
    truth = tensor(rng.uniform(0.02, (1, 1, 0.2, 0.2), (8, 50, 4)).astype("float32"))
    labels = tensor(rng.integers(0, 80, (8, 50), "int32"))
    anchors = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119]
    yield (
        "yolo_loss, 8 of 76x76",
        lambda x: ops.yolo_loss(x, truth, labels, anchors, [0, 1, 2], 80, 0.7, 8),
        [(8, 255, 76, 76)],
    )
    candidates, scores = tensor(boxes(rng, 4000, 300)), tensor(rng.random(4000, "float32"))
    yield "nms, 4,000 boxes", lambda: ops.nms(candidates, 0.5, scores), []


def timed(paddle, function, shapes):
    """Milliseconds for the forward pass and, if there are gradients, for both passes."""
    rng = np.random.default_rng(1)
    inputs = [
        paddle.to_tensor(rng.standard_normal(s, "float32"), stop_gradient=False) for s in shapes
    ]
    with paddle.no_grad():
        times = [seconds(lambda: function(*inputs))]
        seed = paddle.ones_like(function(*inputs))
    if inputs:
        times.append(seconds(lambda: paddle.grad(function(*inputs), inputs, seed)))
    return [1e3 * each for each in times]


def measure():
    import paddle

    return {name: timed(paddle, *case) for name, *case in cases(paddle)}


def main(peers_python):
    ours, theirs = (
        json.loads(
            subprocess.check_output(
                [*python, __file__, "--measure"], env=clean_environment(), text=True
            ).splitlines()[-1]
        )
        for python in ([sys.executable, "-m", "oars"], [peers_python])
    )
    print("| ms | Forward: oars | Paddle | With backward: oars | Paddle |")
    print("|---|--:|--:|--:|--:|")
    for name in ours:
        cells = [f"{each:.1f}" for pair in zip(ours[name], theirs[name]) for each in pair]
        print(f"| {name} | {' | '.join([*cells, '', ''][:4])} |")


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure()))
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
