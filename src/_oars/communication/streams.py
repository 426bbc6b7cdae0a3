"""`distributed.stream`: the same calls, with `use_calc_stream` and some other parameter names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from _oars.communication import collectives, messages
from _oars.communication.calls import Task
from _oars.utils.docstrings import completed

_STREAM = inspect.Parameter(
    "use_calc_stream", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=False, annotation="bool"
)
_STREAM_HELP = {_STREAM.name: "It changes nothing, since no message goes by a device's stream."}


def _streamed(call: Callable[..., Task], parameters: str, **defaults: Any) -> Callable[..., Task]:
    """`parameters` lists those before `group`, in order. `new=old` renames one."""
    own, doc = inspect.signature(call).parameters, call.__doc__ or ""
    words = [*parameters.split(), "group", "sync_op"]
    names = {word.partition("=")[0]: word.rpartition("=")[2] for word in words}
    listed = [
        own[old].replace(name=new, default=defaults.get(new, own[old].default))
        for new, old in names.items()
    ]
    signature = inspect.Signature([*listed, _STREAM], return_annotation="Task")

    @functools.wraps(call)
    def streamed(*args: Any, **kwargs: Any) -> Task:
        try:
            given = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"stream.{call.__name__}: {error}") from None
        given.apply_defaults()
        return call(**{old: given.arguments[new] for new, old in names.items()})

    for new, old in names.items():
        doc = doc.replace(f"`{old}`", f"`{new}`")
    streamed.__signature__ = signature  # type: ignore[attr-defined]
    streamed.__doc__ = completed(doc, signature.parameters, _STREAM_HELP)
    return streamed


_PARTS = "tensor_or_tensor_list=tensor_list"

all_gather = _streamed(collectives.all_gather, f"{_PARTS} tensor")
all_reduce = _streamed(collectives.all_reduce, "tensor op")
alltoall = _streamed(
    collectives.alltoall,
    "out_tensor_or_tensor_list=out_tensor_list in_tensor_or_tensor_list=in_tensor_list",
)
alltoall_single = _streamed(
    collectives.alltoall_single, "out_tensor in_tensor out_split_sizes in_split_sizes"
)
broadcast = _streamed(collectives.broadcast, "tensor src")
gather = _streamed(collectives.gather, "tensor gather_list dst")
reduce = _streamed(collectives.reduce, "tensor dst op", dst=0)
reduce_scatter = _streamed(collectives.reduce_scatter, f"tensor {_PARTS} op")
scatter = _streamed(collectives.scatter, f"tensor {_PARTS} src")
send = _streamed(messages.send, "tensor dst")
recv = _streamed(messages.recv, "tensor src")
