"""Python's division, which rounds down. ONNX's truncates, and so does its remainder of floats."""

from _oars.onnx.terms import Term


def _truncated_remainder(x: Term, y: Term) -> tuple[Term, Term]:
    """And where rounding down gives another quotient."""
    rest = x.e.op("Mod", x, y, fmod=1) if x.dtype.is_inexact else x - x / y * y
    return rest, ~rest.equals(0) & ((rest < 0) ^ (y < 0))


def _safe(y: Term) -> Term:
    """1 in place of -1, by which the lowest integer's division would stop the process."""
    return y if y.value is not None and (y.value != -1).all() else y.equals(-1).choose(1, y)


def remainder(x: Term, y: Term) -> Term:
    if not x.dtype.is_inexact:
        return x.e.op("Mod", x, _safe(y))
    rest, differs = _truncated_remainder(x, y)
    return differs.choose(rest + y, rest)


def floor_divide(x: Term, y: Term) -> Term:
    if not x.dtype.is_inexact:
        divisor = _safe(y)
        quotient = x / divisor - _truncated_remainder(x, divisor)[1].cast(x.dtype)
        return quotient if divisor is y else y.equals(-1).choose(-x, quotient)
    rest, differs = _truncated_remainder(x, y)
    # The floor of x / y would be one too high where that quotient rounds up to a whole number.
    quotient = (x - rest) / y - differs.cast(x.dtype)
    below = quotient.apply("Floor")
    return y.equals(0).choose(x / y, below + (quotient - below > 0.5).cast(x.dtype))
