"""Runs a loaded model on tensors."""

from collections.abc import Sequence

from _oars.engine.core.context import local, switched
from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import BY_NUMPY, int32, int64
from _oars.engine.core.errors import is_named
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.forks import delaying_forks
from _oars.engine.runtime.placing import common_device, on_device
from _oars.engine.runtime.program import Mode, Variable, is_recording
from _oars.engine.runtime.replay import Runner, replay
from _oars.export.loading import Loaded

SHAPES = 32  # that plans are kept for; with a new shape on every page, more would only take room


def _is_as_declared(feed: Variable, given: Tensor) -> bool:
    sizes = zip(feed.shape, given.dims)
    fits = feed.ndim == given.ndim and all(a == b for a, b in sizes if is_known(a, b))
    return fits and given.dtype.numpy == feed.dtype


def _may_do(feed: Variable, given: Tensor) -> bool:
    dtype = BY_NUMPY[feed.dtype]
    are_indices = dtype in (int32, int64) and given.dtype in (int32, int64)
    return feed.ndim == given.ndim and (given.dtype is dtype or are_indices)


def _mismatch(feed: Variable, given: Tensor) -> str:
    return (
        f"the model's input {feed.name!r} is {BY_NUMPY[feed.dtype].label} of shape "
        f"{list(feed.shape)}, but got {given.dtype.label} of shape {list(given.dims)}"
    )


class LoadedFunction:
    """Any number of threads may call it at once."""

    def __init__(self, loaded: Loaded, is_strict: bool = True, with_lods: bool = False) -> None:
        """Unless it `is_strict`, the operators decide on sizes other than the declared ones.
        `with_lods`, the outputs' LoDs follow the outputs."""
        self._accepts = _is_as_declared if is_strict else _may_do
        self.feeds, self.fetches = loaded.program.feeds, list(loaded.outputs.values())
        self.required = [feed for feed in self.feeds if feed.default is None]
        self.fetches += loaded.output_lods.values() if with_lods else ()
        self._calls = loaded.program.calls_for(self.fetches)
        self._runners = {
            mode: Runner(self._calls, self.fetches, mode, SHAPES, expects_new_sizes=True)
            for mode in (False, True)
        }

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        if len(inputs) == len(self.required) < len(self.feeds):
            rest = iter(inputs)
            inputs = tuple(next(rest) if x.default is None else x.default for x in self.feeds)
        if len(inputs) != len(self.feeds):
            names = [feed.name for feed in self.feeds]
            raise ValueError(f"the model takes the inputs {names}, but got {len(inputs)}")
        if local.context.autocast is not None:  # the model is not cast, but earlier ops were
            inputs = tuple(map(_widened, self.feeds, inputs))
        others = [pair for pair in zip(self.feeds, inputs) if not _is_as_declared(*pair)]
        for feed, given in others:
            if not self._accepts(feed, given):
                raise ValueError(_mismatch(feed, given))
        if is_recording():
            return Mode.main.record(self.__call__, inputs, {})
        try:
            with delaying_forks():
                return self._run(inputs)
        except (ValueError, TypeError, IndexError, RuntimeError, AssertionError) as error:
            if not others:
                raise
            raise ValueError(f"{_mismatch(*others[0])}, which failed: {error}") from error

    def _run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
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


def _widened(feed: Variable, x: Tensor) -> Tensor:
    return x.astype("float32") if x.dtype.is_half and feed.dtype == "float32" else x
