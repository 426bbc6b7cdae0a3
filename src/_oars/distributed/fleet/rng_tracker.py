"""Named streams of random numbers, beside the main one."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from _oars.communication.collectives import broadcast_object_list
from _oars.communication.groups import Group
from _oars.communication.topology import hybrid_group, model_group
from _oars.engine import prims
from _oars.engine.core.overrides import restoring

MODEL_PARALLEL_RNG = "model_parallel_rng"
States = Mapping[str, Sequence[prims.GeneratorState]]


class RNGStatesTracker:
    """Keeps the state of each named stream while it is not in use."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.states_: dict[str, prims.GeneratorState] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        """Start a stream. Both its name and its seed must be new."""
        if name in self.states_ or seed in self.seeds_:
            raise ValueError(f"RNGStatesTracker.add: there is a stream {name!r}, or of seed {seed}")
        self.seeds_.add(seed)
        self.states_[name] = prims.Generator().manual_seed(int(seed)).get_state()

    def get_states_tracker(self) -> States:
        return {name: [state] for name, state in self.states_.items()}

    def set_states_tracker(self, states: States) -> None:
        self.states_ |= {name: state[0] for name, state in states.items()}

    @restoring
    def rng_state(self, name: str = MODEL_PARALLEL_RNG) -> Iterator[None]:
        """Random ops within the block draw from the stream `name`."""
        if name not in self.states_:
            raise ValueError(f"rng_state: there is no stream {name!r}; add it first")
        generator, outer = prims.default_generator, prims.default_generator.get_state()
        generator.set_state(self.states_[name])
        try:
            yield
        finally:
            self.states_[name] = generator.get_state()
            generator.set_state(outer)


_TRACKER = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    """The process's one tracker."""
    return _TRACKER


def model_parallel_random_seed(seed: int | None = None) -> None:
    """Seed the main stream alike in all ranks, and the tracker's one stream differently in each
    slice and stage of the model. Without `seed`, each tensor-parallel group draws one."""
    hcg, seeds = hybrid_group(), [seed or int(np.random.randint(10000))]
    if not seed:
        broadcast_object_list(seeds, hcg.get_model_parallel_group_src_rank(), model_group())
    place = hcg.get_model_parallel_rank() * hcg.get_pipe_parallel_world_size() + hcg.get_stage_id()
    _TRACKER.reset()
    _TRACKER.add(MODEL_PARALLEL_RNG, seeds[0] + 1 + place)
    prims.default_generator.manual_seed(seeds[0])


def own_stream(group: Group) -> AbstractContextManager[None]:
    """The stream in which the ranks of `group` differ, which is started if there is none."""
    if group.nranks == 1:
        return nullcontext()
    if MODEL_PARALLEL_RNG not in _TRACKER.states_:
        _TRACKER.add(MODEL_PARALLEL_RNG, prims.default_generator.initial_seed() + 1 + group.rank)
    return _TRACKER.rng_state()


def random_states() -> tuple[Any, ...]:
    """The states of the main stream, the tracker's, NumPy's and Python's."""
    main = [prims.default_generator.get_state()]
    return main, _TRACKER.get_states_tracker(), np.random.get_state(), random.getstate()


def _set_random_states(main: Any, tracked: States, of_numpy: Any, of_python: Any) -> None:
    prims.default_generator.set_state(main[0])
    _TRACKER.set_states_tracker(tracked)
    if of_numpy is not None:
        np.random.set_state(of_numpy)
    if of_python is not None:
        random.setstate(of_python)


@restoring
def switch_rng_state_tracker(
    rng_state: Any, tracker: States, numpy_state: Any = None, random_state: Any = None
) -> Iterator[None]:
    """The block draws from these states, and the present ones come back after it."""
    outer = random_states()
    _set_random_states(rng_state, tracker, numpy_state, random_state)
    try:
        yield
    finally:
        _set_random_states(*outer)
