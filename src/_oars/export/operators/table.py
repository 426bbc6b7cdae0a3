"""A row says which function an operator is, and where each of its arguments comes from.

    row("max/reduce_max", ops.max, "x #axis=dim ; keepdim=keep_dim > Out")

The names are PIR's, with the legacy one after a slash if it differs. Then come the function's
parameters: first the inputs, in PIR's order; after the semicolon, the attributes; and after the
`>`, the legacy slots of the results that the function returns, with `_` for one that it skips.

After `=` stand other places to look, in order: legacy slots, and attributes. Last come the slot
and the attribute of the parameter's own name. A mark in front says how an input is taken:
`*` as a list of tensors; `#` as a list of numbers, and `$` as one, if it is a constant.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Argument(NamedTuple):
    name: str
    mark: str
    sources: tuple[str, ...]


class Row(NamedTuple):
    function: Callable[..., Any]
    inputs: tuple[Argument, ...]
    attributes: tuple[Argument, ...]
    results: tuple[str, ...]


PIR: dict[str, Row] = {}
LEGACY: dict[str, Row] = {}


def _argument(word: str) -> Argument:
    name, _, others = word.lstrip("*#$").partition("=")
    sources = (*filter(None, others.split("|")), name.capitalize(), name)
    return Argument(name, word[0] if word[0] in "*#$" else "", sources)


def row(names: str, function: Callable[..., Any], signature: str = "x") -> None:
    arguments, _, results = signature.partition(">")
    inputs, _, attributes = (tuple(map(_argument, x.split())) for x in arguments.partition(";"))
    entry = Row(function, inputs, attributes, tuple(results.split()) or ("Out",))
    for name in names.split():
        modern, *legacy = name.split("/")
        PIR.update(dict.fromkeys(filter(None, [modern]), entry))
        LEGACY.update(dict.fromkeys(filter(None, legacy or [modern]), entry))


def operator(names: str, signature: str = "x") -> Callable[[F], F]:
    """A row for a function of its own, where no op takes the arguments as they come."""

    def add(function: F) -> F:
        row(names, function, signature)
        return function

    return add
