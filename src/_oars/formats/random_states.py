"""Stand-ins with which a pickle may rebuild NumPy's random generators, and Paddle's.

NumPy trusts the positions in a generator's state, and would read from wherever they point.
"""

import zlib
from typing import Any

import numpy as np

from _oars.engine.prims import GeneratorState

_ALGORITHMS = {
    "_mt19937.MT19937",
    "_pcg64.PCG64",
    "_pcg64.PCG64DXSM",
    "_philox.Philox",
    "_sfc64.SFC64",
}
_NAMES = {path.partition(".")[2] for path in _ALGORITHMS}


def _bit_generator(name: Any = "MT19937") -> Any:
    if isinstance(name, np.random.BitGenerator):
        return name
    if name not in _NAMES:
        raise ValueError("it has an unknown bit generator")
    return getattr(np.random, name)(0)


def _seed_sequence(_: None, checksum: int, state: Any) -> Any:
    seeds = np.random.SeedSequence(0)
    if state is not None:
        set_random_state(seeds, state)
    return seeds


class PaddleState:
    """The state of one of Paddle's generators, until its fields have been read."""

    def __init__(self, memo_number: int) -> None:
        self.memo_number = memo_number

    def converted(self, fields: tuple) -> GeneratorState:
        """The same seed. Our numbers differ anyway, but two states must not give the same ones."""
        _, seed, offset, engine = fields
        if [*map(type, fields)] != [int, int, int, list]:
            raise ValueError("it has no state of Paddle's generator")
        return GeneratorState(seed, offset + (zlib.crc32(bytes(engine)) << 24))


RANDOM_STAND_INS: dict[str, Any] = {
    "paddle.base.libpaddle.GeneratorState": PaddleState,
    **{f"numpy.random.{path}": path.partition(".")[2] for path in _ALGORITHMS},
    "numpy.random._pickle.__bit_generator_ctor": _bit_generator,
    "numpy.random._pickle.__generator_ctor": lambda name, *_: np.random.Generator(
        _bit_generator(name)
    ),
    "numpy.random._pickle.__randomstate_ctor": lambda name, *_: np.random.RandomState(
        _bit_generator(name)
    ),
    "numpy.random.bit_generator.SeedSequence": None,  # only ever an argument
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence": _seed_sequence,
}


def is_random(thing: Any) -> bool:
    return type(thing).__module__.startswith("numpy.random.")


def set_random_state(target: Any, state: Any) -> None:
    if not isinstance(target, np.random.SeedSequence):
        fields = state[0] if type(state) is tuple else state
        if type(fields) is not dict or type(fields["state"]) is not dict:
            raise ValueError("a random generator's state is no dict")
        positions = fields["state"].get("pos", 0), fields.get("buffer_pos", 0)
        if not all(type(n) is int and 0 <= n <= 624 for n in positions):
            raise ValueError("a random generator's position is out of range")
    target.__setstate__(state)
