import oars
from tests.ops.table import INEXACT, NUMBERS, OpCase, Sample, same_dtype


def scalings(draw):
    yield Sample(draw(2, 3), 2.0, 1.0)
    yield Sample(draw(3), draw(1), 2, False)
    yield Sample(draw(), 3)
    yield Sample(draw(0, 2))


def scale(x, factor=1, bias=0, bias_last=True):
    return x * factor + bias if bias_last else (x + bias) * factor


def blends(draw):
    yield Sample(draw(2, 2), draw(2), draw(2, 1, low=0, high=1))
    yield Sample(draw(3), draw(3), 0.75)
    yield Sample(draw(), draw(), draw())
    yield Sample(draw(0), draw(1), 0.25)


def terms(draw):
    return [
        Sample([draw(*shape) for _ in range(n)])
        for n, shape in [(3, (2, 2)), (1, (3,)), (2, ()), (2, (0,))]
    ]


CASES = [
    OpCase(oars.scale, scale, NUMBERS, scalings, same_dtype),
    OpCase(oars.lerp, lambda x, y, weight: x + weight * (y - x), INEXACT, blends),
    OpCase(oars.add_n, lambda xs: sum(xs[1:], xs[0]), NUMBERS, terms),
]
