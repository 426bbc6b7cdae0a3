"""Layers for real Paddle to export with `jit.save`, which picks the operators by its version.

tools/operator_fixtures.py exports them. Each takes `IMAGES`, with all sizes but the channels open.
"""

import importlib

import numpy as np

IMAGES = np.random.RandomState(0).uniform(-2, 2, [2, 4, 6, 6]).astype("float32")


def layers(paddle):
    """By name, a function that makes the layer. One named `fused_...` is saved after the passes."""
    nn, F = paddle.nn, paddle.nn.functional

    class Calls(nn.Layer):
        def __init__(self, function, *parts):
            super().__init__()
            self.function, self.parts = function, nn.LayerList(parts)

        def forward(self, x):
            return self.function(x, *self.parts)

    def calls(function, *makers):
        return lambda: Calls(function, *(make() for make in makers))

    def rows(x):
        return x.flatten(2).transpose([0, 2, 1])

    def best(x):
        return x.argmax(1)

    def convolutions():
        return nn.Sequential(
            nn.Conv2D(4, 4, 3, padding=1),
            nn.BatchNorm2D(4),
            nn.Hardswish(),
            nn.Conv2D(4, 4, 3, padding=1, groups=4),
            nn.ReLU6(),
            nn.Conv2DTranspose(4, 4, 1),
            nn.BatchNorm2D(4),
            nn.ReLU(),
        )

    def gated(x, stem, side):
        y = F.relu(side(x) + stem(x))
        return F.softplus(F.leaky_relu(y * F.sigmoid(y))).tanh()

    def classifier():
        stem = nn.Conv2D(4, 3, 3), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten()
        return nn.Sequential(*stem, nn.Linear(3, 2))

    def trained(layer):
        for _ in range(3):
            layer(paddle.to_tensor(IMAGES))
        return layer

    def quantized_imperatively():
        layer = classifier()
        options = {"weight_quantize_type": "channel_wise_abs_max"}
        paddle.quantization.ImperativeQuantAware(**options).quantize(layer)
        return trained(layer)

    def quantized():
        quanter = importlib.import_module(
            "paddle.quantization.quanters"
        ).FakeQuanterWithAbsMaxObserver()
        scheme = paddle.quantization.QAT(paddle.quantization.QuantConfig(quanter, quanter))
        return scheme.convert(trained(scheme.quantize(classifier())))

    def unpooled(x):
        return F.max_unpool2d(
            *F.max_pool2d(x.reshape([-1, 4, 6, 6]), 2, return_mask=True), 2, output_size=[6, 6]
        )

    def aligned(x):
        logits, sizes = rows(x).transpose([1, 0, 2]), paddle.full([2], 3, "int64")
        labels = (best(x)[:, 0, :3] % 3 + 1).astype("int32")
        return F.ctc_loss(logits, labels, sizes * 3, sizes)

    def attended(x):
        x = x.transpose([0, 2, 3, 1])
        return F.scaled_dot_product_attention(x, x * 2, x + 1, is_causal=True, training=False)

    return {
        "batch_moments": lambda: nn.BatchNorm2D(4, use_global_stats=False),
        "instance_norm": lambda: nn.InstanceNorm2D(4, weight_attr=False, bias_attr=False),
        "spectral_norm": lambda: nn.utils.spectral_norm(nn.Conv2D(4, 2, 1)),
        "weight_norm": lambda: nn.utils.weight_norm(nn.Conv2D(4, 2, 1)),
        "swiglu": calls(lambda x: F.swiglu(x, x + 1)),
        "normalize": calls(lambda x: F.normalize(x)),
        "conv1d": calls(lambda x, f: f(x.flatten(2)), lambda: nn.Conv1D(4, 2, 3, padding=[2, 0])),
        "conv1d_transpose": calls(
            lambda x, f: f(x.flatten(2)), lambda: nn.Conv1DTranspose(4, 1, 2)
        ),
        "conv3d": calls(lambda x, f: f(x.unsqueeze(2)), lambda: nn.Conv3D(4, 4, 1, groups=4)),
        "reflected": lambda: nn.Conv2D(4, 1, 3, padding=1, padding_mode="reflect"),
        "pool1d": calls(lambda x: F.avg_pool1d(x.flatten(2), 3, 2, 1, exclusive=False)),
        "adaptive_max": lambda: nn.AdaptiveMaxPool2D([4, 3]),
        "lp_pool": lambda: nn.LPPool2D(2, 2),
        "fractional_pool": lambda: nn.FractionalMaxPool2D(4, random_u=0.3),
        "unpool": calls(unpooled),
        "resized_by_factor": calls(lambda x: F.interpolate(x, None, [0.7, 1.4], "bilinear")),
        "resized_by_shape": calls(lambda x: F.interpolate(x[:, :, ::2], paddle.shape(x)[2:])),
        "antialias": calls(lambda x: F.interpolate(x, [2, 3], mode="bilinear", antialias=True)),
        "linear": calls(lambda x, f: f(rows(x)), lambda: nn.Linear(4, 1)),
        "gru": calls(lambda x, f: f(rows(x))[1], lambda: nn.GRU(4, 2, direction="bidirect")),
        "lstm": calls(lambda x, f: f(rows(x))[0], lambda: nn.LSTM(4, 1, 2, dropout=0.5)),
        "attention": calls(attended),
        "dropout": calls(lambda x, f: f(x), lambda: nn.Dropout(0.3, mode="downscale_in_infer")),
        "cross_entropy": calls(lambda x: F.cross_entropy(x, best(-x), axis=1)),
        "logit_loss": calls(lambda x: F.binary_cross_entropy_with_logits(x, F.sigmoid(-x))),
        "weighted_logit_loss": calls(
            lambda x: F.binary_cross_entropy_with_logits(x, F.sigmoid(-x), pos_weight=x.abs())
        ),
        "smooth_l1": calls(lambda x: F.smooth_l1_loss(x, x * x, delta=0.5)),
        "ctc": calls(aligned),
        "quantized_imperatively": quantized_imperatively,
        "quantized": quantized,
        "fused_convolutions": calls(gated, convolutions, lambda: nn.Conv2D(4, 4, 1)),
        "fused_attention": calls(
            lambda x, f: f(rows(x)), lambda: nn.TransformerEncoderLayer(4, 2, 6, activation="gelu")
        ),
    }
