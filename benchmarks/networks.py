"""The networks that models.py and kernels.py time, each written once for Paddle and PyTorch."""

import functools
import importlib
import itertools

import numpy as np


class Library:
    """Paddle, oars or PyTorch. Networks are functions, and `layer` collects their weights."""

    def __init__(self, name, compiled):
        self.xp, self.is_torch = importlib.import_module(name), name == "torch"
        self.nn, self.F, self.layers = self.xp.nn, self.xp.nn.functional, []
        self.tensor = self.xp.tensor if self.is_torch else self.xp.to_tensor
        compilers = {"torch": "compile", "oars": "jit.to_static"}
        path = compilers[name].split(".") if compiled else None
        self.compile = functools.reduce(getattr, path, self.xp) if path else lambda f: f

    def layer(self, kind, *args, **kwargs):
        self.layers.append(
            getattr(self.nn, kind.replace("2D", "2d") if self.is_torch else kind)(*args, **kwargs)
        )
        return self.layers[-1]

    def random(self, *shape):
        return self.tensor(np.random.default_rng(0).uniform(-1, 1, shape).astype("float32"))

    def normalised_convolution(self, inputs, outputs, size, stride=1, groups=1):
        no_bias = {"bias" if self.is_torch else "bias_attr": False}
        convolve = self.layer(
            "Conv2D", inputs, outputs, size, stride, size // 2, groups=groups, **no_bias
        )
        normalise = self.layer("BatchNorm2D", outputs)
        return lambda x: normalise(convolve(x))

    def inference(self, network, x):
        for layer in self.layers:
            layer.eval()
        run = self.compile(network)
        return self.xp.no_grad()(lambda: run(x))

    def training(self, loss):
        weights = [each for layer in self.layers for each in layer.parameters()]
        if self.is_torch:
            adam = self.xp.optim.Adam(weights, 1e-4, fused=True)
        else:
            adam = self.xp.optimizer.Adam(1e-4, parameters=weights)
        clear = adam.zero_grad if self.is_torch else adam.clear_grad
        return lambda: (loss().backward(), adam.step(), clear())

    def classification(self, network, x):
        run, labels = self.compile(network), self.tensor(np.arange(x.shape[0]) % 10)
        return self.training(lambda: self.F.cross_entropy(run(x), labels))


def chain(*steps):
    def network(x):
        for step in steps:
            x = step(x)
        return x

    return network


def perceptron(lib, widths, activation):
    layers = [lib.layer("Linear", *pair) for pair in itertools.pairwise(widths)]
    return chain(*(step for each in layers[:-1] for step in (each, activation)), layers[-1])


def encoder_layer(lib, width=256, heads=4):
    first, second = lib.layer("LayerNorm", width), lib.layer("LayerNorm", width)
    query, key, value, mix = (lib.layer("Linear", width, width) for _ in range(4))
    feed_forward = perceptron(lib, [width, 4 * width, width], lib.F.gelu)

    def network(x):
        h, split = first(x), [*x.shape[:2], heads, -1]
        q, k, v = (each(h).reshape(split).transpose(1, 2) for each in (query, key, value))
        weights = lib.F.softmax(q @ k.transpose(2, 3) * (heads / width) ** 0.5, -1)
        x = x + mix((weights @ v).transpose(1, 2).reshape(x.shape))
        return x + feed_forward(second(x))

    return network


def transformer(lib):
    layers = [encoder_layer(lib) for _ in range(4)]
    return chain(*layers, lambda x: x.mean(1), lib.layer("Linear", 256, 10))


def residual_block(lib, inputs, outputs):
    stride, make = outputs // inputs, lib.normalised_convolution
    body = chain(make(inputs, outputs, 3, stride), lib.F.relu, make(outputs, outputs, 3))
    shortcut = make(inputs, outputs, 1, stride) if stride > 1 else chain()
    return lambda x: lib.F.relu(body(x) + shortcut(x))


def resnet18(lib):
    steps = [lib.normalised_convolution(3, 64, 7, 2), lib.F.relu, lib.layer("MaxPool2D", 3, 2, 1)]
    for inputs, outputs in itertools.pairwise([64, 64, 128, 256, 512]):
        steps += residual_block(lib, inputs, outputs), residual_block(lib, outputs, outputs)
    return chain(*steps, lambda x: x.mean([2, 3]), lib.layer("Linear", 512, 10))


def mobilenet(lib):
    convolutions, width = [lib.normalised_convolution(3, 32, 3, 2)], 32
    for stage, repeats in enumerate([1, 2, 2, 6, 2]):
        for stride in [2 if stage else 1] + [1] * (repeats - 1):
            convolutions.append(lib.normalised_convolution(width, width, 3, stride, width))
            convolutions.append(lib.normalised_convolution(width, width := 64 << stage, 1))
    steps = [step for each in convolutions for step in (each, lib.F.hardswish)]
    return chain(*steps, lambda x: x.mean([2, 3]), lib.layer("Linear", width, 10))


def burgers(lib):
    network, points = perceptron(lib, [2, 32, 32, 32, 32, 1], lib.xp.tanh), lib.random(4096, 2)
    points.requires_grad_(True)

    def slopes(y, at):
        return lib.xp.autograd.grad(y.sum(), at, create_graph=True)[0]

    def error(at):
        u = network(at)
        u_x, u_t = slopes(u, at).T
        return (u_t + u[:, 0] * u_x - 0.003 * slopes(u_x, at)[:, 0]).square().mean()

    run = error if lib.is_torch else lib.compile(error)  # torch.compile has no second derivatives
    return lib.training(lambda: run(points))


NETWORKS = {
    "MLP, training": lambda lib: lib.classification(
        perceptron(lib, [784, 256, 256, 10], lib.F.relu), lib.random(128, 784)
    ),
    "Transformer, training": lambda lib: lib.classification(
        transformer(lib), lib.random(8, 128, 256)
    ),
    "ResNet-18, training": lambda lib: lib.classification(
        resnet18(lib), lib.random(8, 3, 128, 128)
    ),
    "ResNet-18, inference": lambda lib: lib.inference(resnet18(lib), lib.random(1, 3, 224, 224)),
    "MobileNet, inference": lambda lib: lib.inference(mobilenet(lib), lib.random(1, 3, 224, 224)),
    "Burgers' equation, training": burgers,
}
