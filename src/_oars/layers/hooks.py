"""Functions that run around a layer's `forward`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from _oars.methods.gradients import HookHandle

_numbers = itertools.count()


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


def add_hook(hooks: dict[int, Any], hook: Any, prepend: bool = False) -> HookHandle:
    number = next(each for each in _numbers if each not in hooks)  # a pickle brings its own
    ordered = {number: hook} | hooks if prepend else hooks | {number: hook}
    hooks.clear()
    hooks.update(ordered)
    return HookHandle(hooks, number)


def call_with_hooks(layer: Any, inputs: tuple, kwargs: dict[str, Any]) -> Any:
    pending, outputs = list(layer._forward_post_hooks.values()), None

    def after(hook: Hook) -> Any:
        changed = hook.function(layer, inputs, *[kwargs] * hook.with_kwargs, outputs)
        return outputs if changed is None else changed

    try:
        for hook in list(layer._forward_pre_hooks.values()):
            changed = hook.function(layer, inputs, *[kwargs] * hook.with_kwargs)
            if changed is not None and hook.with_kwargs:
                inputs, kwargs = changed
            elif changed is not None:
                inputs = changed if isinstance(changed, tuple) else (changed,)
        outputs = layer.forward(*inputs, **kwargs)
        while pending:
            outputs = after(pending.pop(0))
    finally:
        for hook in pending:
            if hook.always_call:
                after(hook)
    return outputs
