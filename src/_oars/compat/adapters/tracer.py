"""Paddle's tracer, through which libraries read and set a thread's grad mode and autocast."""

from __future__ import annotations

import enum
import threading
from collections.abc import Iterable
from typing import Any

from _oars.amp.auto_cast import current_policy
from _oars.amp.policy import Policy
from _oars.amp.twins import twins_for
from _oars.device.selection import get_default_place
from _oars.engine.core.context import local
from _oars.engine.core.dtypes import as_dtype, float32
from _oars.engine.core.places import Place


class AmpLevel(enum.IntEnum):
    O0 = 0
    O1 = 1
    O2 = 2
    O3 = 3
    OD = 4


class Tracer(threading.local):
    """The settings are set one by one, so it keeps them while they do not amount to casting."""

    _idle = Policy("O0", float32, frozenset(), frozenset())

    @property
    def _policy(self) -> Policy:
        return current_policy() or self._idle

    def _change(self, **settings: Any) -> None:
        policy = self._policy._replace(**settings)
        twins = local.context.autocast = twins_for(policy) if policy.dtype.is_half else None
        self._idle = policy if twins is None else Tracer._idle

    @property
    def _has_grad(self) -> bool:
        return local.context.grad_enabled

    @_has_grad.setter
    def _has_grad(self, enabled: bool) -> None:
        local.context.grad_enabled = bool(enabled)

    @property
    def _expected_place(self) -> Place:
        return get_default_place()

    @property
    def _amp_level(self) -> AmpLevel:
        return AmpLevel[self._policy.level]

    @_amp_level.setter
    def _amp_level(self, level: AmpLevel) -> None:
        self._change(level=AmpLevel(level).name)

    @property
    def _amp_dtype(self) -> str:
        return self._policy.dtype.label

    @_amp_dtype.setter
    def _amp_dtype(self, dtype: str) -> None:
        self._change(dtype=as_dtype(dtype))

    @property
    def _use_promote(self) -> bool:
        return self._policy.use_promote

    @_use_promote.setter
    def _use_promote(self, promotes: bool) -> None:
        self._change(use_promote=bool(promotes))

    def _get_amp_op_list(self) -> tuple[set[str], set[str]]:
        return set(self._policy.white), set(self._policy.black)

    def _set_amp_op_list(self, white: Iterable[str], black: Iterable[str]) -> None:
        self._change(white=frozenset(white), black=frozenset(black))


_TRACER = Tracer()


def dygraph_tracer() -> Tracer:
    return _TRACER
