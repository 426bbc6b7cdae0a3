"""Small networks, for oars and for real Paddle.

tools/export_fixtures.py exports them with Paddle.
"""


def networks(paddle):
    """By name: a function that makes the layer, and its input's shape and dtype."""
    nn, F = paddle.nn, paddle.nn.functional

    class Images(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2D(3, 8, 3, 2, 1), nn.BatchNorm2D(8), nn.Hardswish())
            self.depthwise, self.gate = nn.Conv2D(8, 8, 3, padding=1, groups=8), nn.Conv2D(8, 8, 1)
            self.up, self.head = nn.Conv2DTranspose(16, 2, 2, 2), nn.Linear(8, 4)

        def forward(self, x):
            x = F.relu(self.depthwise(self.stem(x)))
            pooled = F.adaptive_avg_pool2d(x, 1)
            x = x * F.hardsigmoid(self.gate(pooled))
            coarse = F.interpolate(F.max_pool2d(x, 2), scale_factor=2)
            return self.up(paddle.concat([x, coarse], 1)), F.softmax(self.head(pooled.flatten(1)))

    class Text(nn.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.places = nn.Embedding(9, 8, padding_idx=0), nn.Embedding(16, 8)
            self.encoder = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu")

        def forward(self, x):
            mask = (x == 0).astype("float32").unsqueeze([1, 2]) * -1e4
            embedded = self.words(x) + self.places(paddle.arange(x.shape[1]))
            return self.encoder(embedded, mask)[:, -2:].reshape([x.shape[0], -1]) / x.shape[1]

    class Recurrent(nn.Layer):
        def __init__(self):
            super().__init__()
            self.lstm, self.cell = nn.LSTM(4, 3, 2, "bidirect"), nn.RNN(nn.GRUCell(6, 2))

        def forward(self, x):
            lengths = (x[:, 0, 0] > 0).astype("int64") + 2
            outputs, (h, c) = self.lstm(x, sequence_length=lengths)
            return self.cell(outputs)[0], h + c

    class Control(nn.Layer):
        def __init__(self):
            super().__init__()
            self.step = nn.Linear(4, 4)

        def forward(self, x):
            def grow(count, y):
                return [count + 1, paddle.concat([y, paddle.tanh(self.step(y[:, -1:]))], 1)]

            y = paddle.static.nn.cond(x[0, 0, 0] > 0, lambda: x * 2, lambda: x - 1)
            y[:, 0, ::2] = 0.5
            start = [paddle.zeros([], "int64"), y]
            return paddle.static.nn.while_loop(lambda count, y: count < x.shape[0], grow, start)[1]

    return {
        "images": (Images, [-1, 3, -1, -1], "float32"),
        "text": (Text, [-1, -1], "int64"),
        "recurrent": (Recurrent, [-1, -1, 4], "float32"),
        "control": (Control, [-1, -1, 4], "float32"),
    }


def inputs(rng, shape, dtype):
    """Two of different sizes, which take different branches."""
    for sign, sizes in ((1, [1, 4, 8]), (-1, [3, 12, 4])):
        dims = [size if size > 0 else sizes.pop(0) for size in shape]
        x = rng.integers(0, 9, dims) if dtype == "int64" else rng.uniform(-1, 1, dims)
        x.flat[0] = 1 if dtype == "int64" else sign / 2
        yield x.astype(dtype)
