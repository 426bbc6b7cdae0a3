"""Functions that run around a layer's `forward`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from _oars.methods.gradients import HookHandle


class Hook(NamedTuple):
    """A function with options. One without is kept as it is, since libraries look for theirs."""

    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def with_options(function: Callable[..., Any], *options: bool) -> Any:
    return Hook(function, *options) if any(options) else function


def add_hook(hooks: dict[int, Any], hook: Any, prepend: bool = False) -> HookHandle:
    hooks[(handle := HookHandle(hooks))._hook_id] = hook
    for earlier in list(hooks)[:-1] if prepend else ():
        hooks[earlier] = hooks.pop(earlier)
    return handle


def _takes_kwargs(hook: Any) -> bool:
    return isinstance(hook, Hook) and hook.with_kwargs


def call_with_hooks(layer: Any, inputs: tuple, kwargs: dict[str, Any]) -> Any:
    pending, outputs = list(layer._forward_post_hooks.values()), None

    def after(hook: Any) -> Any:
        changed = hook(layer, inputs, *[kwargs] * _takes_kwargs(hook), outputs)
        return outputs if changed is None else changed

    try:
        for hook in list(layer._forward_pre_hooks.values()):
            changed = hook(layer, inputs, *[kwargs] * _takes_kwargs(hook))
            if changed is not None and _takes_kwargs(hook):
                inputs, kwargs = changed
            elif changed is not None:
                inputs = changed if isinstance(changed, tuple) else (changed,)
        outputs = layer.forward(*inputs, **kwargs)
        while pending:
            outputs = after(pending.pop(0))
    finally:
        for hook in pending:
            if isinstance(hook, Hook) and hook.always_call:
                after(hook)
    return outputs
