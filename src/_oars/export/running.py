"""Runs a loaded model on tensors."""

from _oars.engine.core.context import local, switched
from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.errors import is_named
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.placing import common_device, on_device
from _oars.engine.runtime.program import Mode, Variable, is_recording
from _oars.engine.runtime.replay import Runner, replay
from _oars.export.loading import Loaded

SHAPES = 32  # that plans are kept for; with a new shape on every page, more would only take room


def check_input(feed: Variable, given: Tensor) -> None:
    sizes = zip(feed.shape, given.dims)
    fits = feed.ndim == given.ndim and all(a == b for a, b in sizes if is_known(a, b))
    if not fits or given.dtype.numpy != feed.dtype:
        raise ValueError(
            f"the model's input {feed.name!r} is {BY_NUMPY[feed.dtype].label} of shape "
            f"{list(feed.shape)}, but got {given.dtype.label} of shape {list(given.dims)}"
        )


class LoadedFunction:
    """Any number of threads may call it at once."""

    def __init__(self, loaded: Loaded) -> None:
        self.feeds, self.fetches = loaded.program.feeds, list(loaded.outputs.values())
        self._calls = loaded.program.calls_for(self.fetches)
        self._runners = {
            mode: Runner(self._calls, self.fetches, mode, SHAPES, expects_new_sizes=True)
            for mode in (False, True)
        }

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        if len(inputs) != len(self.feeds):
            names = [feed.name for feed in self.feeds]
            raise ValueError(f"the model takes the inputs {names}, but got {len(inputs)}")
        for feed, given in zip(self.feeds, inputs):
            check_input(feed, given)
        if is_recording():
            return Mode.main.record(self.__call__, inputs, {})
        context, values = local.context, dict(zip(self.feeds, inputs))
        try:
            if context.interpreter is None:
                with switched(recording=False), on_device(common_device(inputs)):
                    self._runners[context.grad_enabled](values)
            else:
                replay(self._calls, values, context.grad_enabled)
        except (TypeError, LookupError, AttributeError, ArithmeticError, AssertionError) as error:
            if is_named(error):
                raise
            raise ValueError(f"an operator of the model is amiss: {error!r}") from error
        return [values[each] for each in self.fetches]
