"""Reports on tensors that hold NaN or infinities, or that float16 could not hold."""

from __future__ import annotations

import enum
import functools
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from _oars.amp.operators import operators_of
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import float32, int64
from _oars.engine.core.nan_check import GRADIENT, Watchers, check_finite
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Value, is_recording
from _oars.ops import Generator, to_tensor
from _oars.ops.random.generator import seed
from _oars.utils.flags import get_flags, set_flags

_FLAG = "FLAGS_check_nan_inf"
_LABELS = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"}
FLOAT16_MAX = 65504


class DebugMode(enum.Enum):
    """Which tensors are reported. Each mode reports those of the modes before it.

    The first raises at NaN or an infinity, and the second goes on. The third adds values that are
    too large for float16, and the last reports all tensors.
    """

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def _inspect(
    x: Tensor, op: str, name: str, mode: DebugMode, write: Callable[[str], None]
) -> tuple[list[int], list[float]]:
    """The counts of NaN, infinities and zeros; and the largest value, the least and the mean."""
    values = np.asarray(x.array)
    values = abs(values) if x.dtype.is_complex else values.astype(np.float64)
    counts = [int(each.sum()) for each in (np.isnan(values), np.isinf(values), values == 0)]
    with np.errstate(all="ignore"):
        folds = np.fmax.reduce, np.fmin.reduce, np.mean
        high, low, mean = (float(fold(values.ravel())) if values.size else 0.0 for fold in folds)
    is_bad, overflows = any(counts[:2]), max(high, -low) >= FLOAT16_MAX
    if is_bad or mode is DebugMode.CHECK_ALL or (mode.value >= 2 and overflows):
        dtype = _LABELS.get(x.dtype.label, x.dtype.label)
        device = "cpu" if x.place.is_cpu_place() else "gpu"
        where = f"[device={device}, op={op}, tensor={name}, dtype={dtype}]"
        faults = f"num_nan={counts[0]}, num_inf={counts[1]}"
        sizes = [f"numel={values.size}", *[faults] * is_bad, f"num_zero={counts[2]}"]
        measures = f"max={high:e}, min={low:e}, mean={mean:e}"
        write(f"[PRECISION] {'[ERROR] ' * is_bad}in {where}, {', '.join(sizes)}, {measures}")
        if is_bad and mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
            raise RuntimeError(f"{op}: found NaN or infinite elements ({faults}) in {where}")
    return counts, [high, low, mean]


def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
) -> tuple[Tensor, Tensor]:
    """The counts of NaN, infinities and zeros in `tensor`; and its maximum, minimum and mean.

    Args:
        op_type, var_name: What the report calls the op and the tensor.
        debug_mode: When to print a report, and whether to raise.

    >>> [x.tolist() for x in oars.amp.debugging.check_numerics(oars.arange(3.0), "arange", "x")]
    [[0, 0, 1], [2.0, 0.0, 1.0]]
    """
    if not isinstance(tensor, Tensor):
        raise ValueError(f"check_numerics: expected a Tensor, got {type(tensor).__name__}")
    if is_recording():
        call = Mode.main.append(check_numerics, (tensor, op_type, var_name, debug_mode), {})
        call.has_effect = True
        call.results = [Mode.main.variable((3,), dtype) for dtype in (int64, float32)]
        return Value(call.results[0]), Value(call.results[1])
    counts, values = _inspect(tensor, op_type, var_name, debug_mode, print)
    with switched(is_checked=True):
        return to_tensor(counts, int64), to_tensor(values, float32)


class TensorCheckerConfig:
    """What `enable_tensor_checker` checks.

    If `enable`, this also seeds oars, NumPy and `random` with oars' last seed, so that two runs
    can be compared.

    Args:
        debug_mode: Which results are reported, and whether NaN or an infinity raises.
        output_dir: A folder for the reports, as `compare_accuracy` reads them. None prints them.
        checked_op_list: The only ops to check, by their own names or their operators'.
        skipped_op_list: Ops not to check.
        debug_step: `[start, end]`: check only from that call of `enable_tensor_checker`, counting
            from 0, to the one before `end`.
        stack_height_limit: Changes nothing: an error has Python's own traceback.
    """

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        lists = {"checked_op_list": checked_op_list, "skipped_op_list": skipped_op_list}
        for what, given in (lists | {"debug_step": debug_step}).items():
            if not isinstance(given, list | tuple | None):
                raise ValueError(f"TensorCheckerConfig: {what} must be a list, got {given!r}")
        if debug_step is not None and (len(debug_step) != 2 or debug_step[0] >= debug_step[1]):
            raise AssertionError(f"TensorCheckerConfig: debug_step {debug_step} is no range")
        self.enable, self.debug_mode, self.output_dir = enable, DebugMode(debug_mode), output_dir
        self.checked_op_list, self.skipped_op_list = checked_op_list, skipped_op_list
        self.debug_step, self.stack_height_limit = debug_step, stack_height_limit
        self.current_step_id = 0
        if enable:
            last = Generator().initial_seed()
            self.seed = last if 0 <= last < 2**32 else 123
            for reseed in seed, np.random.seed, random.seed:
                reseed(self.seed)

    def update_and_check_step_id(self) -> bool:
        """Count a step, and tell whether it is to be checked."""
        step, self.current_step_id = self.current_step_id, self.current_step_id + 1
        return self.enable and (self.debug_step is None or step in range(*self.debug_step))

    def start_check_nan_inf(self) -> None:
        """Check from now on, if `enable`, whatever the step."""
        if self.enable:
            Watchers.checker = self._check
            set_flags({_FLAG: True})

    def stop_check_nan_inf(self) -> None:
        """As `disable_tensor_checker`."""
        disable_tensor_checker()

    def _check(self, name: str, x: Tensor) -> None:
        op = name.removeprefix(GRADIENT)
        names = {op} | operators_of(op, {}) | operators_of(op, {"y": x})
        if op != name:
            op, names = f"{op}_grad", names | {f"{each}_grad" for each in names}
        is_chosen = not self.checked_op_list or names.intersection(self.checked_op_list)
        if is_chosen and names.isdisjoint(self.skipped_op_list or ()):
            _inspect(x, op, "", self.debug_mode, self._write)

    def _write(self, line: str) -> None:
        if self.output_dir is None:
            return print(line)
        os.makedirs(self.output_dir, exist_ok=True)
        path = Path(self.output_dir, f"worker_{os.environ.get('PADDLE_TRAINER_ID', 0)}.log")
        with path.open("a", encoding="utf-8") as log:
            print(line, file=log)


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Check the results of ops and of their gradients from now on, as `checker_config` says.

    Each call counts as a step, for its `debug_step`.
    """
    if checker_config.update_and_check_step_id():
        checker_config.start_check_nan_inf()
    else:
        disable_tensor_checker()


def disable_tensor_checker() -> None:
    """Stop checking."""
    Watchers.checker = None
    set_flags({_FLAG: False})


def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate `func`, a layer's `forward`, to raise if NaN or an infinity comes out of one of its
    ops, or later is in the gradient of its first input."""

    @functools.wraps(func)
    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not args or not isinstance(args[0], Tensor):
            raise RuntimeError("check_layer_numerics: the layer's first input must be a Tensor")
        x, name = args[0], f"{GRADIENT}{type(self).__name__}"
        if x.dtype.is_inexact:
            x.stop_gradient = False  # as in Paddle, so that there is a gradient to check
            if (x := x.clone()).history is not None:
                x.register_hook(lambda grad: check_finite(name, [grad], always=True))
        before = get_flags(_FLAG)
        set_flags({_FLAG: True})
        try:
            return func(self, x, *args[1:], **kwargs)
        finally:
            set_flags(before)

    return forward
