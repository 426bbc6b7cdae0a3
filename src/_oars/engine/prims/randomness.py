"""Counter-based random bits: a hash of a key and a position, so they fuse and ignore threads."""

import functools
import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.lanes import I64, U64
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.prims.arithmetic import flat
from _oars.engine.prims.families import elementwise

GOLDEN = 0x9E3779B97F4A7C15
MIXING = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # each round's shift and factor
LAST_SHIFT = 31
_WORD = 2**64 - 1


def _split_mix(key: Any, position: Any) -> Any:
    """Steele, Lea and Flood's SplitMix64, on uint64 arrays or lanes."""
    z = key + position * GOLDEN
    for shift, factor in MIXING:
        z = (z ^ (z >> shift)) * factor
    return z ^ (z >> LAST_SHIFT)


def _random_bits(key: np.ndarray, position: np.ndarray) -> np.ndarray:
    """With an axis more, since NumPy 1 takes a zero-dim uint64 and an int to float64."""
    return _split_mix(key.view(U64)[..., None], position.view(U64)[..., None]).view(I64)[..., 0]


random_bits = elementwise(
    "random_bits",
    "key position",
    _random_bits,
    lower=lambda b, key, position: _split_mix(key.view(U64), position.view(U64)).view(I64),
    cost=20,
)


class GeneratorState(NamedTuple):
    seed: int
    draws: int

    def current_seed(self) -> int:
        return self.seed


GeneratorState.__module__ = "oars.engine.prims.randomness"  # the name that pickles hold


class Generator:
    """A seed, and a count of the keys drawn since."""

    def __init__(self) -> None:
        self.seed()

    def seed(self) -> int:
        """Start from an unpredictable seed, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def random(self) -> int:
        """64 random bits."""
        return int(self.draw_key().view(U64))

    def manual_seed(self, seed: int) -> "Generator":
        self.set_state((seed, 0))
        return self

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> GeneratorState:
        state = GeneratorState(self._seed, next(self._draws))
        self.set_state(state)
        return state

    def set_state(self, state: tuple[int, int]) -> None:
        self._seed, self._draws = int(state[0]), itertools.count(state[1])

    def draw_key(self) -> np.ndarray:
        """In Python's ints, which are ten times as quick as arrays of one element."""
        key = _mixed(_stream(self._seed), next(self._draws))
        return np.array(key - (key >> 63 << 64), I64)


def _mixed(key: int, position: int) -> int:
    z = (key + position * GOLDEN) & _WORD
    for shift, factor in MIXING:
        z = (z ^ (z >> shift)) * factor & _WORD
    return z ^ (z >> LAST_SHIFT)


@functools.lru_cache(maxsize=16)
def _stream(seed: int) -> int:
    return _mixed(seed, 1)


default_generator = Generator()


class _Draw(Primitive):
    def __call__(self, *inputs: Tensor, **params: Any) -> Any:
        context = local.context
        if context.keys is not None:
            return next(context.keys)
        if context.interpreter is not None or context.device:
            return super().__call__()
        context.ran_eagerly = True
        return wrap(self.reference(), dtypes.int64)


next_key = _Draw(
    "next_key",
    "",
    Kind.EFFECT,
    rule=lambda: Spec((), dtypes.int64),
    reference=default_generator.draw_key,
)


def _seeded(key: np.ndarray) -> "np.random.Generator":
    return np.random.default_rng(int(key) % 2**64)


permutation = Primitive(
    "permutation",
    "key",
    rule=lambda key, size: Spec((size,), dtypes.int64),
    reference=lambda key, size: _seeded(key).permutation(size),
)


def _sampler(name: str, parameters: str, draw: Callable[..., Any], **record: Any) -> Primitive:
    """A distribution that is drawn by rejection, and so cannot be a formula over random bits."""
    return Primitive(
        name,
        f"key {parameters}",
        rule=lambda key, first, *others: Spec(first.dims, first.dtype),
        reference=lambda key, *arrays: np.asarray(draw(_seeded(key), *arrays), arrays[0].dtype),
        **record,
    )


def _poisson(generator: "np.random.Generator", rate: np.ndarray) -> np.ndarray:
    fits = rate < 1e18  # in NumPy's int64 result; beyond that, the distribution is normal
    counts = generator.poisson(np.where(fits, rate, 0))
    if fits.all():
        return counts
    return np.where(fits, counts, rate * (1 + generator.normal(size=rate.shape) / np.sqrt(rate)))


poisson = _sampler("poisson", "rate", _poisson, gradients=[None, flat])
binomial = _sampler("binomial", "count p", lambda generator, *arrays: generator.binomial(*arrays))
standard_gamma = _sampler(
    "standard_gamma", "shape", lambda generator, shape: generator.gamma(shape)
)
