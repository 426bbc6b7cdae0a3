"""OpTest: describe one call of an op and its right result, and have every mode checked."""

from __future__ import annotations

import inspect
import random
import unittest
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from _oars.device.selection import device_guard
from _oars.engine.core.places import Place, PlaceLike, as_place
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, with_leaves
from _oars.testing.gradients import check_gradients, is_differentiable, like
from _oars.testing.helpers import get_places
from _oars.testing.modes import MODES, assert_close, decomposed, eagerly, results_of

_PRIM_SWITCHES = ("check_prim", "check_prim_pir", "only_check_prim")


class OpTest(unittest.TestCase):
    """Set these in `setUp`, then call `check_output` and `check_grad` from test methods.

    `python_api` is the op. `inputs` maps names to arrays (or to lists of name and array pairs), in
    the order of its parameters; `outputs` does the same for its results. Those `attrs` that it has
    parameters for are passed by keyword. uint16 arrays hold bfloat16.

    Switches such as `check_pir` and `check_dygraph` choose among Paddle's engines. They are
    accepted, and turn no check off.
    """

    python_api: Any
    inputs: dict[str, Any]
    outputs: dict[str, Any]

    @classmethod
    def setUpClass(cls) -> None:
        """Fix the seeds that Paddle's test files count on, and restore the generators later."""
        cls.addClassCleanup(np.random.set_state, np.random.get_state())
        cls.addClassCleanup(random.setstate, random.getstate())
        np.random.seed(123)
        random.seed(124)

    @staticmethod
    def np_dtype_to_base_dtype(array: Any) -> Any:
        return array

    def check_output(
        self,
        place: Any = None,
        rtol: float | None = None,
        atol: float | None = None,
        no_check_set: Collection[str] | None = None,
        equal_nan: bool = True,
        **switches: Any,
    ) -> None:
        """Compare values, shapes and dtypes in eager, static and compiled form, and on views."""
        function, arrays = self._call()
        expected = _flattened(self.outputs)
        for mode, run in _modes(switches, place).items():
            results = run(function, list(arrays.values()))
            if len(results) < len(expected.keys() - set(no_check_set or ())):
                raise AssertionError(f"got {len(results)} results ({mode}) for {list(expected)}")
            for (name, want), got in zip(expected.items(), results):
                if name not in (no_check_set or ()):
                    assert_close(got, want, f"{name} ({mode})", rtol, atol, equal_nan)

    def check_output_with_place(self, place: PlaceLike, **options: Any) -> None:
        self.check_output(as_place(place), **options)

    def check_prim(self) -> None:
        """Check the op's decomposition into primitives: its results, and their gradients."""
        function, arrays = self._call()
        values = list(arrays.values())
        results = decomposed(function, values)
        for (name, want), got in zip(_flattened(self.outputs).items(), results, strict=True):
            assert_close(got, want, f"{name} (decomposed)")
        if any(map(is_differentiable, values)) and any(map(is_differentiable, results)):
            check_gradients(function, values, modes={"decomposed": decomposed})

    def check_grad(
        self,
        inputs_to_check: Sequence[str],
        output_names: str | Sequence[str],
        no_grad_set: Collection[str] | None = None,
        numeric_grad_delta: float | None = None,
        in_place: bool = False,
        max_relative_error: float | None = None,
        user_defined_grads: Sequence[np.ndarray] | None = None,
        user_defined_grad_outputs: Sequence[np.ndarray] | None = None,
        *,
        place: PlaceLike | None = None,
        **switches: Any,
    ) -> None:
        """Compare gradients with finite differences, for a random upstream gradient.

        That gradient is complex where the output is. `user_defined_grads`, if given, are the
        reference instead: for `user_defined_grad_outputs`, or else for the outputs' mean.
        """
        whole, arrays = self._call()
        names = [output_names] if isinstance(output_names, str) else output_names
        chosen = _positions(self.outputs, names)

        def function(*tensors: Tensor) -> list[Tensor]:
            results = results_of(whole, tensors)
            return [results[position] for position in chosen]

        values = list(arrays.values())
        outputs = eagerly(function, values)
        seeds = user_defined_grad_outputs
        if seeds is not None:
            seeds = [
                like(seed, output) for seed, output in zip(leaves(seeds), outputs, strict=True)
            ]
        elif user_defined_grads is not None:
            shares = [np.full(x.shape, 1 / max(x.size * len(outputs), 1)) for x in outputs]
            seeds = [like(share, output) for share, output in zip(shares, outputs)]
        checked = [name for name in inputs_to_check if name not in (no_grad_set or ())]
        check_gradients(
            function,
            values,
            positions=_positions(self.inputs, checked),
            seeds=seeds,
            expected=user_defined_grads,
            allowed_error=max_relative_error,
            modes=_modes(switches, place),
        )

    def check_grad_with_place(self, place: PlaceLike, *args: Any, **options: Any) -> None:
        self.check_grad(*args, place=place, **options)

    def _call(self) -> tuple[Callable[..., Any], dict[str, np.ndarray]]:
        """The op as a function of its input tensors alone, and those inputs."""
        api = vars(self).get("python_api") or type(self).python_api
        attrs = getattr(self, "attrs", None) or {}
        later = list(inspect.signature(api).parameters)[len(self.inputs) :]
        keywords = {name: value for name, value in attrs.items() if name in later}
        layout = [[Ellipsis] * len(x) if _is_group(x) else Ellipsis for x in self.inputs.values()]

        def function(*tensors: Tensor) -> Any:
            return api(*with_leaves(layout, type(Ellipsis), tensors), **keywords)

        return function, _flattened(self.inputs)


def _on(place: Place, run: Callable[..., Any], *args: Any) -> Any:
    with device_guard(place):
        return run(*args)


def _modes(switches: dict[str, Any], place: PlaceLike | None) -> dict[str, Any]:
    """Each way to run, on the given place or else on all."""
    for name in switches:
        if not name.startswith(("check_", "only_check_")):
            raise TypeError(f"unexpected keyword argument {name!r}")
    modes = MODES | {"decomposed": decomposed} if any(map(switches.get, _PRIM_SWITCHES)) else MODES
    return {
        mode if each.is_cpu_place() else f"{mode}, on {each.name}": partial(_on, each, run)
        for each in (get_places() if place is None else [as_place(place)])
        for mode, run in modes.items()
    }


def _is_group(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, tuple) for item in value)


def _flattened(named: dict[str, Any]) -> dict[str, np.ndarray]:
    pairs = (value if _is_group(value) else [(name, value)] for name, value in named.items())
    return {name: np.asarray(array) for group in pairs for name, array in group}


def _positions(named: dict[str, Any], names: Sequence[str]) -> list[int]:
    order = list(_flattened(named))
    chosen = _flattened({name: named.get(name, ()) for name in names})
    if unknown := [name for name in chosen if name not in order]:
        raise ValueError(f"{unknown} is not among {order}")
    return [order.index(name) for name in chosen]
