"""The `return`, `break` or `continue` that a function is in the middle of."""

from __future__ import annotations

import enum
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.rewriting.numbers import tensor_of


class Jump(enum.Enum):
    NONE, CONTINUE, BREAK, RETURN = range(4)


class UnknownJump:
    def __init__(self, possible: frozenset[Jump], code: Tensor) -> None:
        self.possible, self.code = possible, code


AnyJump = Jump | UnknownJump


def one_of(possible: frozenset[Jump], code: Tensor) -> AnyJump:
    return UnknownJump(possible, code) if len(possible) > 1 else next(iter(possible))


def possible_of(jump: AnyJump) -> frozenset[Jump]:
    return frozenset([jump]) if isinstance(jump, Jump) else jump.possible


def code_of(jump: AnyJump) -> Tensor:
    return tensor_of(jump.value) if isinstance(jump, Jump) else jump.code


def is_none(jump: AnyJump) -> Any:
    if isinstance(jump, Jump) or Jump.NONE not in jump.possible:
        return jump is Jump.NONE
    return jump.code == Jump.NONE.value


def taken(jump: AnyJump) -> AnyJump:
    """The jump, given that there is one."""
    return jump if isinstance(jump, Jump) else one_of(jump.possible - {Jump.NONE}, jump.code)


def landed(jump: AnyJump, kind: Jump) -> AnyJump:
    """The jump, past the place where one of this kind ends."""
    if isinstance(jump, Jump) or kind not in jump.possible:
        return Jump.NONE if jump is kind else jump
    code = ops.where(jump.code == kind.value, code_of(Jump.NONE), jump.code)
    return one_of(jump.possible - {kind} | {Jump.NONE}, code)
