import numpy as np
from oars.nn import functional as F
from scipy import ndimage

from tests.ops.cases.convolution import calls, with_formats
from tests.ops.cases.pooling import PLAIN
from tests.ops.table import FLOATS, OpCase, Sample


def cubic_convolution(values, at):
    """The Hermite spline whose tangents are 3/4 of the central differences."""
    left, t = int(np.floor(at)), at % 1
    a, b, c, d = values.take(range(left - 1, left + 3), mode="clip")
    tangents = 0.75 * ((c - a) * t * (1 - t) ** 2 - (d - b) * t**2 * (1 - t))
    return b + (c - b) * t**2 * (3 - 2 * t) + tangents


def resized_line(values, count, mode, align_corners, antialias):
    size, steps = len(values), np.arange(count)
    at = np.linspace(0, size - 1, count) if align_corners else (steps + 0.5) * size / count - 0.5
    if antialias:
        weights = np.maximum(1 - abs(at[:, None] - np.arange(size)) / max(size / count, 1), 0)
        return weights @ values / weights.sum(1)
    if mode == "bicubic":
        return np.array([cubic_convolution(values, each) for each in at])
    return (
        values[steps * size // count] if mode == "nearest" else np.interp(at, range(size), values)
    )


@with_formats
def resized(x, size=None, scale_factor=None, mode="nearest", align_corners=False, antialias=False):
    for axis, count in enumerate(size or np.multiply(x.shape[2:], scale_factor), 2):
        x = np.apply_along_axis(resized_line, axis, x, count, mode, align_corners, antialias)
    return x


def sampled(x, grid, mode="bilinear", padding_mode="zeros", align_corners=True):
    sizes = np.array(x.shape[2:])
    at = (grid[..., ::-1] + 1) / 2
    at = np.moveaxis(at * (sizes - 1) if align_corners else at * sizes - 0.5, -1, 1)
    mirror = "mirror" if align_corners else "reflect"
    edge = {"zeros": "grid-constant", "border": "nearest", "reflection": mirror}[padding_mode]
    options = {"order": int(mode == "bilinear"), "mode": edge}
    return np.array(
        [
            [ndimage.map_coordinates(plane, points, **options) for plane in planes]
            for planes, points in zip(x, at)
        ]
    )


def grids(draw):
    def grid(*shape):
        return draw(*shape, low=-1.8, high=1.8)

    return [
        Sample(draw(1, 1, 2, 3), grid(1, 2, 2, 2)),
        Sample(draw(2, 2, 3, 2), grid(2, 1, 3, 2), "nearest", "border"),
        Sample(draw(1, 1, 3, 2), grid(1, 3, 2, 2), "bilinear", "reflection"),
        Sample(draw(1, 1, 2, 2, 2), grid(1, 1, 2, 2, 3), "bilinear", "reflection", False),
    ]


def affine_grid(theta, out_shape, align_corners=True):
    lines = [np.linspace(-1, 1, n) * (1 if align_corners else 1 - 1 / n) for n in out_shape[2:]]
    points = np.meshgrid(*lines, indexing="ij")[::-1]
    return np.einsum("nij,j...->n...i", theta, [*points, np.ones(out_shape[2:])])


def unfold(x, kernel_sizes, strides=1, paddings=0):
    x = np.pad(x, [(0, 0), (0, 0), (paddings,) * 2, (paddings,) * 2])
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel_sizes, (2, 3))
    patches = windows[:, :, ::strides, ::strides].transpose(0, 1, 4, 5, 2, 3)
    return patches.reshape(len(x), -1, patches.shape[-2] * patches.shape[-1])


def fold(x, output_sizes, **geometry):
    """As the transpose of `unfold`'s matrix."""
    basis = np.eye(np.prod(output_sizes)).reshape(-1, 1, *output_sizes)
    matrix = unfold(basis, **geometry).reshape(len(basis), -1)
    return (x.reshape(-1, matrix.shape[1]) @ matrix.T).reshape(len(x), -1, *output_sizes)


def pixel_shuffle(x, upscale_factor):
    side, (n, c, h, w) = upscale_factor, x.shape
    result = np.empty((n, c // side**2, h * side, w * side), x.dtype)
    for i, j in np.ndindex(side, side):
        result[:, :, i::side, j::side] = x[:, i * side + j :: side**2]
    return result


def pixel_unshuffle(x, downscale_factor):
    side = downscale_factor
    parts = [x[:, c, i::side, j::side] for c, i, j in np.ndindex(x.shape[1], side, side)]
    return np.stack(parts, 1)


def channel_shuffle(x, groups):
    return x[:, np.arange(x.shape[1]).reshape(groups, -1).ravel("F")]


def temporal_shift(x, seg_num):
    result, quarter = x.copy(), x.shape[1] // 4
    for frame in range(len(x)):
        for start, source in ((0, frame - 1), (quarter, frame + 1)):
            channels, same_clip = (
                slice(start, start + quarter),
                source // seg_num == frame // seg_num,
            )
            result[frame, channels] = x[source, channels] if same_clip else 0
    return result


LAST = {"data_format": "NHWC"}
PATCHES = {"kernel_sizes": (2, 2), "strides": 2, "paddings": 1}

CASES = [
    OpCase(
        F.interpolate,
        resized,
        FLOATS,
        calls(
            ((1, 1, 2, 3), {"size": [3, 5], "mode": "bilinear"}),
            ((1, 3, 5, 2), {"size": [4, 2], **LAST}),
            ((1, 1, 3, 4), {"size": [5, 3], "mode": "bicubic"}),
            ((1, 1, 3, 7), {"size": [4, 2], "mode": "bilinear", "antialias": True}),
            ((1, 1, 2, 3, 3), {"size": [3, 2, 4], "mode": "trilinear", "align_corners": True}),
        ),
    ),
    OpCase(F.upsample, resized, PLAIN, calls(((1, 2, 2, 3), {"scale_factor": [2, 3]}))),
    OpCase(F.grid_sample, sampled, PLAIN, grids),
    OpCase(
        F.affine_grid,
        affine_grid,
        PLAIN,
        calls(
            ((2, 2, 3), {"out_shape": [2, 1, 2, 3]}),
            ((1, 3, 4), {"out_shape": [1, 1, 2, 1, 3], "align_corners": False}),
        ),
    ),
    OpCase(
        F.unfold,
        unfold,
        PLAIN,
        calls(((1, 2, 2, 3), {"kernel_sizes": (2, 2)}), ((2, 1, 3, 2), PATCHES)),
        name="unfold_patches",
    ),
    OpCase(
        F.fold,
        fold,
        PLAIN,
        calls(
            ((1, 8, 2), {"output_sizes": [2, 3], "kernel_sizes": (2, 2)}),
            ((2, 4, 4), {"output_sizes": [3, 2], **PATCHES}),
        ),
    ),
    OpCase(F.pixel_shuffle, pixel_shuffle, PLAIN, calls(((1, 8, 1, 2), {"upscale_factor": 2}))),
    OpCase(
        F.pixel_unshuffle, pixel_unshuffle, PLAIN, calls(((1, 2, 2, 4), {"downscale_factor": 2}))
    ),
    OpCase(
        F.channel_shuffle,
        with_formats(channel_shuffle),
        PLAIN,
        calls(((1, 1, 2, 6), {"groups": 2, **LAST})),
    ),
    OpCase(F.temporal_shift, temporal_shift, PLAIN, calls(((4, 4, 1, 1), {"seg_num": 2}))),
]
