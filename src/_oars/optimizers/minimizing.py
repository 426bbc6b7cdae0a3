"""Quasi-Newton methods that minimize a function of one vector (Nocedal and Wright, ch. 6 and 7)."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from _oars.autograd.gradients import grad
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DTypeLike, as_dtype, float32, float64, int64
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Value, is_recording
from _oars.ops import eigvalsh, eye, full, outer
from _oars.optimizers.lbfgs import Curvature, two_loop
from _oars.optimizers.line_search import Trial, strong_wolfe
from _oars.utils.docstrings import arguments_of

Objective = Callable[[Tensor], Tensor]


class _Dense:
    """The estimate of the inverse Hessian, as a matrix."""

    def __init__(self, matrix: Tensor) -> None:
        self.matrix = matrix

    def times(self, vector: Tensor) -> Tensor:
        return self.matrix @ vector

    def update(self, move: Tensor, grad_change: Tensor, inverse: Tensor) -> None:
        bent = self.times(grad_change)
        along = (1 + inverse * grad_change.dot(bent)) * outer(move, move)
        self.matrix = self.matrix + inverse * (along - (outer(move, bent) + outer(bent, move)))


class _Limited:
    """The estimate of the inverse Hessian, as its start and the last few steps."""

    def __init__(self, initial: Tensor | None, size: int) -> None:
        self.initial, self.history = initial, deque[Curvature](maxlen=size)

    def times(self, vector: Tensor) -> Tensor:
        start = self.initial
        return two_loop(vector, self.history, lambda x: x if start is None else start @ x)

    def update(self, move: Tensor, grad_change: Tensor, inverse: Tensor) -> None:
        self.history.append((move, grad_change, inverse))


class _Search(NamedTuple):
    caller: str
    objective: Objective
    max_iters: int
    tolerance_grad: float
    tolerance_change: float
    line_search_fn: str
    max_trials: int
    first_step: float
    dtype: DTypeLike

    def check(self, position: Any, initial: Any) -> None:
        if as_dtype(self.dtype) not in (float32, float64):
            raise ValueError(f"{self.caller}: dtype must be float32 or float64, got {self.dtype}")
        if self.line_search_fn != "strong_wolfe":
            raise NotImplementedError(f"{self.caller}: line_search_fn must be 'strong_wolfe'")
        if not isinstance(position, Tensor) or position.ndim != 1:
            raise ValueError(f"{self.caller}: initial_position must be a Tensor with one axis")
        if initial is not None and not (
            isinstance(initial, Tensor)
            and initial.dims == position.dims * 2
            and (is_recording() or (initial.allclose(initial.T) and eigvalsh(initial).min() > 0))
        ):
            raise ValueError(
                f"{self.caller}: initial_inverse_hessian_estimate must be a symmetric, positive "
                "definite matrix, with a row for each element of initial_position"
            )

    def evaluate(self, position: Tensor) -> tuple[Tensor, Tensor]:
        x = position.detach()
        x.stop_gradient = False
        with switched(grad_enabled=True):
            value = self.objective(x)
        return value.detach(), grad(value, x)[0]

    def descend(self, x: Tensor, estimate: _Dense | _Limited) -> list[Tensor]:
        values: dict[float, Tensor] = {}  # by the steps of one line search
        (value, slope), calls = self.evaluate(x), 1

        def try_step(step: float) -> Trial:
            nonlocal calls
            values[step], found = self.evaluate(x + direction * step)
            calls += 1
            return Trial(step, float(values[step]), float(found.dot(direction)), found)

        def has_converged() -> Any:
            is_flat = abs(slope).max() < self.tolerance_grad
            return is_flat or abs(direction).max() < self.tolerance_change

        direction = -estimate.times(slope)
        for _ in range(self.max_iters):
            if has_converged():
                break
            start = Trial(0.0, float(value), float(slope.dot(direction)), slope)
            best = strong_wolfe(try_step, start, self.first_step, 1e-8, self.max_trials)
            if not best.step:
                break
            move, grad_change = direction * best.step, best.grad - slope
            if (curvature := move.dot(grad_change)) > 0:  # so the estimate stays definite
                estimate.update(move, grad_change, 1 / curvature)
            x, value, slope = x + move, values[best.step], best.grad
            direction = -estimate.times(slope)
            values.clear()
        return [
            full([1], has_converged(), "bool"),
            full([1], calls, int64),
            x.clone(),
            value,
            slope,
        ]

    def run(self, position: Tensor, initial: Tensor | None, history: int | None) -> tuple[Any, ...]:
        """Without a `history` the estimate is dense, and is a result too."""
        self.check(position, initial)
        if is_recording():
            return self._recorded(position, initial, history)
        with switched(grad_enabled=False):
            if history is not None:
                return tuple(self.descend(position.detach(), _Limited(initial, history)))
            start = eye(position.dims[0], dtype=position.dtype) if initial is None else initial
            return *self.descend(position.detach(), dense := _Dense(start.clone())), dense.matrix

    def _recorded(self, x: Tensor, initial: Tensor | None, history: int | None) -> tuple[Any, ...]:
        """The steps depend on values, so a Program runs this Python, as one call."""
        specs = [((1,), dtypes.bool), ((1,), int64), (x.dims, x.dtype)]
        specs += [(self.objective(x).dims, x.dtype), (x.dims, x.dtype)]
        specs += [(x.dims * 2, x.dtype)] * (history is None)
        call = Mode.main.append(lambda *given: list(self.run(*given)), (x, initial, history), {})
        call.function.__name__ = self.caller
        call.results = [Mode.main.variable(*spec) for spec in specs]
        return tuple(map(Value, call.results))


def minimize_bfgs(
    objective_func: Objective,
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-07,
    tolerance_change: float = 1e-09,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Find a local minimum by BFGS.

    The results are whether it converged, the count of evaluations, the position, the value and the
    gradient there, and the estimate of the inverse Hessian.

    Args:
        objective_func: From a vector to one number. In static mode it is called as the Program
            runs, so it may use parameters but no other value of the Program.
        initial_position: The vector to start from.
        max_iters: The most steps to take.
        tolerance_grad, tolerance_change: It has converged when all elements of the gradient, or of
            the direction of the next step, are smaller than these.
        initial_inverse_hessian_estimate: Symmetric and positive definite; by default the identity.
        line_search_fn: Must be "strong_wolfe".
        max_line_search_iters: The most evaluations for a step, after its first.
        initial_step_length: The multiple of the direction that each step tries first.
        dtype: "float32" or "float64", as `initial_position` has.

    >>> minimize_bfgs(lambda x: (x - 2).square().sum(), oars.zeros([1]))[2].item()
    2.0
    """
    limits = max_iters, tolerance_grad, tolerance_change
    line = line_search_fn, max_line_search_iters, initial_step_length
    search = _Search("minimize_bfgs", objective_func, *limits, *line, dtype)
    return search.run(initial_position, initial_inverse_hessian_estimate, None)


@arguments_of(minimize_bfgs)
def minimize_lbfgs(
    objective_func: Objective,
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-08,
    tolerance_change: float = 1e-08,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """As `minimize_bfgs`, but it keeps only its last `history_size` steps, and gives no matrix.

    >>> minimize_lbfgs(lambda x: (x - 2).square().sum(), oars.zeros([1]))[2].item()
    2.0
    """
    limits = max_iters, tolerance_grad, tolerance_change
    line = line_search_fn, max_line_search_iters, initial_step_length
    search = _Search("minimize_lbfgs", objective_func, *limits, *line, dtype)
    return search.run(initial_position, initial_inverse_hessian_estimate, history_size)
