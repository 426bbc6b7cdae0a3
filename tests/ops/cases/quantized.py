import numpy as np
from oars.nn import quant

from tests.ops.table import FLOATS, OpCase, Sample


def places(depth, columns, bits, arch):
    """Where each level lies, counting in levels. Paddle 3.3.1's bytes agree."""
    k, n, fields = *np.ogrid[:depth, :columns], 16 // bits
    if arch == 70:
        return k * columns + n // (2 * fields) * 2 * fields + n % 2 * fields + n // 2 % fields
    tile = n // fields * (depth // 64) + k // 64
    within = k % 64 // (8 * fields) * 8 * fields + k % 8 * fields + k // 8 % fields
    return (tile * fields + n % fields) * 64 + within


def pack(levels, bits, arch=None):
    flat = np.empty(levels.size, np.int64)
    flat[places(*levels.shape, bits, arch)] = levels + 2 ** (bits - 1)
    flat = flat if bits == 8 else flat[::2] + 16 * flat[1::2]
    return flat.astype(np.int8).reshape(-1, len(levels))


def unpack(weight, scale, bits, arch=None, group_size=-1):
    depth, flat = weight.shape[1], weight.view(np.uint8).astype(np.int64).ravel()
    flat = flat if bits == 8 else np.stack([flat % 16, flat // 16], 1).ravel()
    levels = flat[places(depth, flat.size // depth, bits, arch)] - 2 ** (bits - 1)
    return levels * (scale if group_size == -1 else scale.repeat(group_size, 0)[:depth])


def quantizing(x, algo, arch=None, group_size=-1):
    bits, group = int(algo[-1]), len(x) if group_size == -1 else group_size
    peaks = [abs(x[start : start + group]).max(0) for start in range(0, len(x), group)]
    scale = np.array(peaks) / (2 ** (bits - 1) - 1)
    levels = np.nan_to_num(x / scale.repeat(group, 0)[: len(x)])
    levels = np.trunc(levels + np.sign(levels) / 2)
    weight = levels.T.astype(np.int8) if algo == "llm.int8" else pack(levels, bits, arch)
    return weight, scale[0] if group_size == -1 else scale


def weights(draw):
    """Each has a scale that every dtype holds, and halves to round."""
    for bits, arch, depth, group_size in (8, None, 64, -1), (4, 80, 192, 128), (4, 70, 64, 64):
        limit = 2 ** (bits - 1) - 1
        x = draw.rng.integers(-2 * limit, 2 * limit, (depth, 8)) / 8
        x[::64], x[:, 3] = limit / 4, 0
        yield Sample(draw.of(x), f"weight_only_int{bits}", arch, group_size)


def some_bytes(draw, *dims):
    return draw.rng.integers(-128, 128, dims, np.int8)


def dequantizings(draw):
    yield Sample(some_bytes(draw, 4, 64), draw(4))
    yield Sample(some_bytes(draw, 4, 192), draw(2, 8), "weight_only_int4", group_size=128)
    yield Sample(some_bytes(draw, 2, 3), draw(2), "llm.int8")


def dequantizing(x, scale, algo="weight_only_int8", group_size=-1):
    return x.T * scale if algo == "llm.int8" else unpack(x, scale, int(algo[-1]), None, group_size)


def linears(draw):
    def scale(*dims):
        return draw(*dims, low=0.001, high=0.002)

    yield Sample(draw(1, 64), some_bytes(draw, 4, 64), draw(4), scale(4))
    yield Sample(draw(128), some_bytes(draw, 4, 128), None, scale(2, 8), "int4", None, 64)
    yield Sample(draw(64), some_bytes(draw, 4, 64), None, scale(8), "int4", 70)
    yield Sample(draw(0, 2, 64), some_bytes(draw, 4, 64), None, scale(4), "int8", 70)


def linear(x, weight, bias, scale, dtype="int8", arch=None, group_size=-1):
    product = x @ unpack(weight, scale, int(dtype[-1]), arch, group_size)
    return product if bias is None else product + bias


def with_outliers(x, weight, bias, scale):
    usual = (abs(x) <= 6).all(0)
    steps = abs(x[:, usual]).max(1, keepdims=True) / 127
    return np.where(usual, (x / steps).round() * steps, x) @ weight.T * scale + bias


def outliers(draw):
    x = draw.of([[0.3, 7.25, -2], [1, 0.3, 0.7]])
    return [Sample(x, some_bytes(draw, 2, 3), draw(2), draw(2, low=0.01, high=0.02))]


CASES = [
    OpCase(quant.weight_quantize, quantizing, FLOATS, weights, order=0),
    OpCase(quant.weight_dequantize, dequantizing, FLOATS, dequantizings, order=1),
    OpCase(quant.weight_only_linear, linear, FLOATS, linears, order=1),
    OpCase(quant.llm_int8_linear, with_outliers, FLOATS, outliers, order=0),
    OpCase(
        quant.apply_per_channel_scale,
        np.multiply,
        FLOATS,
        lambda draw: [Sample(draw(2, 3), draw(3))],
    ),
]
