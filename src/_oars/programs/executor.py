"""Runs Programs."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, switched
from _oars.engine.core.dim import is_known
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.forks import delaying_forks
from _oars.engine.runtime.placing import on_device
from _oars.engine.runtime.program import Call, Mode, Program, Value, Variable
from _oars.engine.runtime.replay import Runner, with_flag
from _oars.engine.runtime.trees import leaves
from _oars.ops.creation.conversion import as_tensor
from _oars.programs.compiled import CompiledProgram
from _oars.programs.members import find_var
from _oars.programs.scopes import Scope, global_scope


class Executor:
    """Runs Programs on `place`, by default the current device.

    >>> oars.enable_static()
    >>> with oars.static.program_guard(oars.static.Program()):
    ...     doubled = oars.static.data("x", [-1], "int64") * 2
    ...     oars.static.Executor().run(feed={"x": np.arange(3)}, fetch_list=[doubled])
    [array([0, 2, 4])]
    >>> oars.disable_static()
    """

    def __init__(self, place: PlaceLike | None = None) -> None:
        self.place = as_place(place)

    def close(self) -> None:
        """An Executor holds nothing that needs releasing."""

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Mapping[str, Any] | list[Mapping[str, Any]] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Run a Program, and return the values of `fetch_list`.

        Args:
            program: By default the main one.
            feed: An array, a list or a tensor for each input, by name. Other keys are ignored.
                One whose shape or dtype is not as declared is used as it is, with a warning.
            fetch_list: Values, parameters or their names.
            feed_var_name, fetch_var_name: Names for Paddle's own use, which change nothing.
            scope: Where the parameters' values are; by default in the global Scope.
            return_numpy: Whether to give NumPy arrays, or else tensors.
            use_program_cache, use_prune: Ignored. Plans are always kept, and only what the
                fetches, the optimizers and other effects need is computed.
        """
        if program is None or isinstance(program, CompiledProgram):
            program = Mode.main if program is None else program._program
        if isinstance(feed, list) and len(feed) == 1:  # a DataLoader gives one for each place
            feed = feed[0]
        if not isinstance(program, Program) or not isinstance(feed, Mapping | None):
            found = f"{type(program).__name__} and {type(feed).__name__}"
            raise TypeError(f"run: expected a Program and a dict to feed, got {found}")
        scope = scope or global_scope()
        fetches = [
            _fetched(program, each) for each in leaves([] if fetch_list is None else fetch_list)
        ]
        variables = [each for each in fetches if isinstance(each, Variable)]
        feed = feed or {}
        key = (len(program.calls), Mode.flags_set, frozenset(feed), *variables)
        runner = program.runners.get(
            key, lambda: Runner(_needed(program, variables, feed), variables)
        )
        with (
            delaying_forks(),
            scope.in_turn(),
            switched(recording=False, grad_enabled=False),
            on_device(self.place.device),
        ):
            scope.start(program)
            scope.adopt(program)
            values = {each: _fed(program, each, feed) for each in runner.feeds}
            runner(values)
            results = [values[each] if isinstance(each, Variable) else each for each in fetches]
            return [
                each.numpy() if return_numpy else prims.moved(prims.copy(each), self.place.device)
                for each in results
            ]


def _needed(program: Program, fetches: list[Variable], feed: Mapping[str, Any]) -> list[Call]:
    """A call that writes state runs whenever the feed allows, even if nothing reads its result."""
    available, wanted = {each for each in program.feeds if each.name in feed}, fetches.copy()
    for call in program.calls:
        if available.issuperset(call.reads()):
            available.update(call.results)
            wanted += call.results if call.writes_state else ()
    return program.calls_for(wanted)


def _fetched(program: Program, wanted: Any) -> Variable | Tensor:
    if isinstance(name := wanted, str) and (wanted := find_var(program, name)) is None:
        raise ValueError(f"run: the Program has no value named {name!r}")
    if not isinstance(wanted, Tensor):
        raise TypeError(f"run: can fetch values and their names, got {type(wanted).__name__}")
    return wanted.array if isinstance(wanted, Value) else wanted


def _fed(program: Program, variable: Variable, feed: Mapping[str, Any]) -> Tensor:
    name, dtype = variable.name, dtypes.BY_NUMPY[variable.dtype]
    if variable not in program.feeds:
        raise ValueError(f"run: {variable} belongs to another Program")
    if name not in feed and variable.default is None:
        raise ValueError(f"run: {name!r} is needed, but the feed has only {list(feed)}")
    given = feed.get(name, variable.default)
    if given is None:
        raise TypeError(f"run: the feed for {name!r} is None")
    if type(given) is np.ndarray and given.dtype == dtype.numpy and given.flags.carray:
        tensor = wrap(given, dtype)  # a Program never writes to its feeds, so no copy is needed
    else:
        tensor = as_tensor(given, None if isinstance(given, Tensor | np.ndarray) else dtype)
    sizes = zip(variable.shape, tensor.dims)
    fits = tensor.ndim == variable.ndim and all(a == b for a, b in sizes if is_known(a))
    if not fits or tensor.dtype is not dtype:
        warnings.warn(  # as in Paddle, the ops take what they are given
            f"run: {name!r} was declared as {dtype.label} of shape {list(variable.shape)}, "
            f"but was fed {tensor.dtype.label} of shape {list(tensor.dims)}",
            stacklevel=4,
        )
    tensor = prims.moved(tensor, local.context.device)
    return with_flag(prims.detach(tensor) if tensor is given else tensor, variable)
