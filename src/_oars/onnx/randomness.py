"""Random ops: the same formulas over random bits as in oars, with keys that the runtime draws."""

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.prims.randomness import GOLDEN, LAST_SHIFT, MIXING
from _oars.onnx.elementwise import shifted_bits
from _oars.onnx.emitter import Emitter
from _oars.onnx.shaping import iota
from _oars.onnx.sorting import order_of
from _oars.onnx.tables import writes
from _oars.onnx.terms import Term


@writes(prims.random_bits)
def _random_bits(e: Emitter, like: Spec, key: Term, position: Term) -> Term:
    def mixed(z: Term, shift: int) -> Term:
        return e.op("BitwiseXor", z, shifted_bits(z, e.number(shift), "RIGHT"))

    z = key + position * GOLDEN
    for shift, factor in MIXING:
        z = mixed(z, shift) * factor
    return mixed(z, LAST_SHIFT)


@writes(prims.next_key)
def _next_key(e: Emitter, like: Spec) -> Term:
    """Operators in different blocks may share a seed, so each mixes in a number of its own."""
    drawn = e.op("RandomUniformLike", e.number(0.0), high=2.0**62)
    return _random_bits(e, like, drawn.cast(dtypes.int64), e.number(e.count))


@writes(prims.permutation)
def _permutation(e: Emitter, like: Spec, key: Term, size: int) -> Term:
    return order_of(_random_bits(e, like, key, iota(e, size)))
