"""Limited-memory BFGS, which takes all the parameters as one vector."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.ops import concat, to_tensor, zeros_like
from _oars.optimizers.base import Clip, Decay, Optimizer, Parameters
from _oars.optimizers.line_search import Trial, strong_wolfe
from _oars.optimizers.regularizers import WeightDecayRegularizer
from _oars.optimizers.update import store, working
from _oars.utils.interrupts import uninterrupted

# A step, the change of the gradient over it, and 1 over their dot product.
Curvature = tuple[Tensor, Tensor, Tensor]


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return concat([working(each).reshape([-1]) for each in tensors])


def _dot(a: Tensor, b: Tensor) -> float:
    return float(a.dot(b))


def _largest(x: Tensor) -> float:
    return float(x.abs().max())


def two_loop(
    vector: Tensor, history: Sequence[Curvature], initial: Callable[[Tensor], Tensor]
) -> Tensor:
    """`vector` times the inverse Hessian that `history` makes of the `initial` one."""
    weights = []
    for move, grad_change, inverse in reversed(history):
        weights.append(move.dot(vector) * inverse)
        vector = vector - grad_change * weights[-1]
    vector = initial(vector)
    for move, grad_change, inverse in history:
        vector = vector + move * (weights.pop() - grad_change.dot(vector) * inverse)
    return vector


class _Objective:
    """The closure's loss, with the penalties, as a function of one vector."""

    def __init__(
        self,
        closure: Callable[[], Tensor],
        penalties: Sequence[tuple[Tensor, WeightDecayRegularizer | None]],
    ) -> None:
        self._closure, self._penalties, self.evaluations = closure, penalties, 0
        self.position = _flat([parameter for parameter, _ in penalties])

    def place(self, position: Tensor) -> None:
        start = 0
        for parameter, _ in self._penalties:
            dims = working(parameter).dims
            store(parameter, position[start : start + math.prod(dims)].reshape(dims))
            start += math.prod(dims)

    def evaluate(self) -> tuple[float, Tensor]:
        with switched(grad_enabled=True):
            self.returned = self._closure()
        self.evaluations += 1
        loss, grads = float(self.returned), []
        for parameter, regularizer in self._penalties:
            grads.append(zeros_like(parameter) if parameter.grad is None else parameter.grad)
            if regularizer is not None:
                slope = regularizer(parameter)
                loss += _dot(_flat([slope]), _flat([parameter])) / regularizer.degree
                grads[-1] = grads[-1] + slope
        return loss, _flat(grads)

    def along(self, direction: Tensor) -> Callable[[float], Trial]:
        def try_step(step: float) -> Trial:
            self.place(self.position + direction * step)
            loss, grad = self.evaluate()
            return Trial(step, loss, _dot(grad, direction), grad)

        return try_step

    def move(self, change: Tensor) -> None:
        self.position = self.position + change
        self.place(self.position)


class LBFGS(Optimizer):
    """A quasi-Newton method, which learns the curvature from its last `history_size` steps.

    Args:
        learning_rate: The length of a step, or the first that a line search tries.
        max_iter, max_eval: The most iterations, and evaluations of the loss, in one `step`. The
            second is by default 5/4 of the first.
        tolerance_grad: It stops when no element of the gradient is larger.
        tolerance_change: It stops when the loss, or every weight, changes by less.
        line_search_fn: "strong_wolfe", or None for steps of a fixed length.
        grad_clip: Ignored, as in Paddle.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> optimizer = oars.optimizer.LBFGS(line_search_fn="strong_wolfe", parameters=[w])
    >>> def closure():
    ...     optimizer.clear_grad()
    ...     loss = (w - 3).square()
    ...     loss.backward()
    ...     return loss
    >>> optimizer.step(closure).item(), round(w.item(), 3)
    (9.0, 3.0)
    """

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn must be None or 'strong_wolfe', got {line_search_fn!r}"
            )
        if grad_clip is not None:
            warnings.warn("LBFGS: grad_clip is ignored, as in Paddle", stacklevel=2)
        super().__init__(learning_rate, parameters, weight_decay, None, name)
        self.max_iter, self.max_eval = max_iter, max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.history_size, self.line_search_fn = history_size, line_search_fn
        self.state: dict[str, Any] = {}

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Iterate up to `max_iter` times, and return the first loss.

        `closure` clears the gradients, computes the loss, calls its `backward` and returns it.
        """
        trained = [each for each in self._all_parameters() if not each.stop_gradient]
        self.state = {"func_evals": 0, "n_iter": 0} | self.state
        with switched(grad_enabled=False):
            objective = _Objective(
                closure,
                [(each, self._regularizer_of(each, self.regularization)) for each in trained],
            )
            try:
                loss, grad = objective.evaluate()
                first = objective.returned
                self._iterate(objective, loss, grad)
            finally:
                with uninterrupted():
                    objective.place(objective.position)  # never left at a line search's trial
                    self.state["func_evals"] += objective.evaluations
        return first

    def _iterate(self, objective: _Objective, loss: float, grad: Tensor) -> None:
        state, least = self.state, self.tolerance_change
        for left in reversed(range(self.max_iter)):
            if _largest(grad) <= self.tolerance_grad:
                return
            state["n_iter"] += 1
            step = self.get_lr()
            if "d" in state:
                self._remember(state["d"] * float(state["alpha"]), grad - state["prev_flat_grad"])
            else:
                state.update(old_yk=[], old_sk=[], ro=[], H_diag=to_tensor(1.0, grad.dtype))
                step *= min(1.0, 1 / float(grad.abs().sum()))
            direction = self._direction(grad)
            start = Trial(0.0, loss, _dot(grad, direction), grad)
            state.update(d=direction, alpha=step, prev_flat_grad=grad, prev_loss=loss)
            if not start.slope <= -least:
                return
            reach = _largest(direction)
            if self.line_search_fn is not None:
                step, loss, _, grad = strong_wolfe(
                    objective.along(direction), start, step, least / reach
                )
            with uninterrupted():
                state["alpha"] = step
                objective.move(direction * step)
            if self.line_search_fn is None and left:
                loss, grad = objective.evaluate()
            settled = reach * step <= least or abs(loss - start.loss) < least
            if settled or objective.evaluations >= self.max_eval:
                return

    def _remember(self, move: Tensor, grad_change: Tensor) -> None:
        state, curvature = self.state, move.dot(grad_change)
        if curvature > 1e-10:  # else the estimate would not stay positive definite
            latest = {"old_sk": move, "old_yk": grad_change, "ro": 1 / curvature}
            with uninterrupted():
                for name, value in latest.items():
                    state[name] = [*state[name], value][::-1][: self.history_size][::-1]
                state["H_diag"] = curvature / grad_change.dot(grad_change)

    def _direction(self, grad: Tensor) -> Tensor:
        history = list(zip(self.state["old_sk"], self.state["old_yk"], self.state["ro"]))
        return two_loop(-grad, history, lambda x: x * self.state["H_diag"])

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(self.state)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if "state" not in state_dict:
            raise AssertionError(f"set_state_dict: LBFGS needs 'state', got {list(state_dict)}")
        self.state = dict(state_dict["state"])

    load_state_dict = set_state_dict

    def apply_gradients(self, params_grads: Any) -> NoReturn:
        raise NotImplementedError("LBFGS evaluates the loss many times; use step(closure)")
