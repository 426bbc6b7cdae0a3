"""Digests of the models. The tables hold what these functions gave with Paddle 3.3.1."""

import zlib

import numpy as np


def state(paddle, name):
    """Of the keys and shapes, in their order."""
    with paddle.LazyGuard():
        model = getattr(paddle.vision.models, name)()
    listed = [(key, list(value.shape)) for key, value in model.state_dict().items()]
    return zlib.crc32(repr(listed).encode())


def outputs(paddle, name, size, options):
    """A weighted sum of each result, with weights that keep an image's signal to the last layer."""
    model, draw = getattr(paddle.vision.models, name)(**options), np.random.default_rng(0).random
    for key, value in model.state_dict().items():
        noise = draw(value.shape, np.float32) - 0.5
        if value.ndim > 1:
            fan_in = value.shape[0] if value.ndim == 2 else int(np.prod(value.shape[1:]))
            value.set_value(noise * (24 / fan_in) ** 0.5)
        else:
            value.set_value(noise / 10 + key.endswith(("weight", "_variance")))
    model.eval()
    with paddle.no_grad():
        results = model(paddle.to_tensor(draw([1, 3, size, size], np.float32) - 0.5))
    results = results if isinstance(results, tuple) else [results]
    return [float((each.numpy() * draw(each.shape)).sum()) for each in results]


STATES = {
    "LeNet": 875690405,
    "alexnet": 3211171342,
    "densenet121": 3879616380,
    "googlenet": 4145965052,
    "inception_v3": 3305150338,
    "mobilenet_v1": 2621788508,
    "mobilenet_v2": 3907559381,
    "mobilenet_v3_large": 274211460,
    "mobilenet_v3_small": 641188127,
    "resnet18": 3063122409,
    "resnext50_32x4d": 3878863762,
    "shufflenet_v2_x2_0": 3920144324,
    "squeezenet1_0": 1305229462,
    "vgg19": 695370228,
}
# The image's size, the model's options, and the sums.
OUTPUTS = {
    "alexnet": (63, {"num_classes": 0}, [95.673]),
    "densenet121": (32, {"num_classes": 3}, [0.299726]),
    "googlenet": (64, {"num_classes": 0, "with_pool": False}, [1641.69, 4186.58, 6637.38]),
    "inception_v3": (75, {"num_classes": 3}, [-0.0268559]),
    "mobilenet_v1": (32, {"num_classes": 3, "scale": 0.25}, [0.00144504]),
    "mobilenet_v3_small": (32, {"num_classes": 3, "scale": 0.5}, [-0.00206837]),
    "shufflenet_v2_x0_25": (32, {"num_classes": 3}, [0.0415076]),
    "squeezenet1_1": (32, {"num_classes": 3}, [0.339095]),
    "vgg11": (32, {"num_classes": 0, "batch_norm": True}, [6829.07]),
}
