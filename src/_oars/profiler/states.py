"""Which steps a Profiler records."""

import enum
from collections.abc import Callable


class ProfilerState(enum.Enum):
    """What a Profiler does in a step. It records in the last two states."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3  # ends a stretch, whose trace is then handed over


class ProfilerTarget(enum.Enum):
    """The kinds of device."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """A function from a step's number to its ProfilerState, which goes round in cycles.

    Args:
        closed, ready, record: How many steps of a cycle are in each of these states.
        repeat: How many cycles there are; 0 for no end.
        skip_first: How many steps come before the first cycle.

    >>> schedule = oars.profiler.make_scheduler(closed=1, ready=0, record=2)
    >>> [schedule(step).name for step in range(4)]
    ['CLOSED', 'RECORD', 'RECORD_AND_RETURN', 'CLOSED']
    """
    if min(closed, ready, record - 1, repeat, skip_first) < 0:
        raise ValueError("make_scheduler: record must be positive, and no count may be negative")

    def state(step: int) -> ProfilerState:
        cycle, phase = divmod(step - skip_first, closed + ready + record)
        if cycle < 0 or 0 < repeat <= cycle or phase < closed:
            return ProfilerState.CLOSED
        if phase < closed + ready:
            return ProfilerState.READY
        last = phase == closed + ready + record - 1
        return ProfilerState.RECORD_AND_RETURN if last else ProfilerState.RECORD

    return state
