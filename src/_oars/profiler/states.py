"""Which steps a Profiler records."""

import enum
from collections.abc import Callable


class ProfilerState(enum.Enum):
    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3  # the last step of a stretch, after which the trace is handed over


class ProfilerTarget(enum.Enum):
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """After `skip_first` steps, cycle through so many steps of each state, `repeat` times or ever.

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
