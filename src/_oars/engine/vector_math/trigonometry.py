"""sin, cos and atan2. Arguments too extreme for the vector code go to the C library."""

import math

from _oars.engine.core.lanes import F32, Builder, Lanes
from _oars.engine.vector_math import coefficients
from _oars.engine.vector_math.floats import nearest_integer, polynomial, sign_bit

# pi / 2 as a sum of three floats, and the largest argument that they reduce accurately.
_HALF_PI = {
    4: (1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15),
    8: (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33),
}
_LIMIT = {4: 2.0**15, 8: 2.0**30}


def sin_cos(b: Builder, x: Lanes) -> tuple[Lanes, Lanes]:
    """Both; LLVM drops what the caller leaves unused."""
    n, quadrant = nearest_integer(b, x, 2 / math.pi)
    r = x
    for part in _HALF_PI[x.type.itemsize]:
        r = b.call("fma", n, x.like(-part), r)
    square = r * r
    sine = b.multiply_add(r * square, polynomial(b, square, coefficients.SIN), r)
    cosine = b.multiply_add(square, polynomial(b, square, coefficients.COS), -0.5)
    cosine = b.multiply_add(square, cosine, 1.0)
    huge = abs(x) > _LIMIT[x.type.itemsize]

    def turned(turns: Lanes) -> Lanes:
        value = b.select((turns & 1) != 0, cosine, sine)
        return (value.bits ^ ((turns & 2) << (30 if x.type == F32 else 62))).view(x.type)

    return (
        b.rarely(huge, lambda: b.call("sin", x), b.select(x == 0, x, turned(quadrant))),
        b.rarely(huge, lambda: b.call("cos", x), turned(quadrant + 1)),
    )


def sin(b: Builder, x: Lanes) -> Lanes:
    return sin_cos(b, x)[0]


def cos(b: Builder, x: Lanes) -> Lanes:
    return sin_cos(b, x)[1]


def atan2(b: Builder, y: Lanes, x: Lanes) -> Lanes:
    """Folds the angle into [-pi/8, pi/8], with one division."""
    steep = abs(y) > abs(x)
    small, large = b.select(steep, abs(x), abs(y)), b.select(steep, abs(y), abs(x))
    diagonal = small > large * math.tan(math.pi / 8)
    t = b.select(diagonal, small - large, small) / b.select(diagonal, small + large, large)
    t = b.select(large == 0, small, t)
    square = t * t
    angle = b.multiply_add(t * square, polynomial(b, square, coefficients.ATAN), t)
    angle = b.select(diagonal, angle + math.pi / 4, angle)
    angle = b.select(steep, math.pi / 2 - angle, angle)
    angle = b.call("copysign", b.select(sign_bit(x), math.pi - angle, angle), y)
    return b.rarely(small + large == math.inf, lambda: b.call("atan2", y, x), angle)
