"""A row says which function an operator is, and where each of its arguments comes from.

    row("max/reduce_max", ops.max, "x #axis=dim ; keepdim=keep_dim > Out")

The names are PIR's, with the legacy one after a slash if it differs. Then come the function's
parameters: first the inputs, in PIR's order; after the semicolon, the attributes; and after the
`>`, the legacy slots of the results that the function returns, with `_` for one that it skips.

After `=` stand other places to look, in order: legacy slots, and attributes. Last come the slot
and the attribute of the parameter's own name. A mark in front says how an input is taken:
`*` as a list of tensors; `#` as a list of numbers, and `$` as one, if it is a constant.

`@offsets=X` is the LoD of the slot X: where its sequences start and end, as int64. A result `@Out`
is the LoD of Out, which otherwise has that of the first input with one. The attribute
`paddle_version` is the version that wrote a legacy file, such as 2_006_002.

An operator that reads or gives an array of tensors has `[]` after its name.
An attribute or an input that its row does not read is refused, unless `ignore` names it.
"""

import ast
from collections.abc import Callable, Iterator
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
# By whether it is legacy, and the operator: each name's one allowed value, or ... for any.
IGNORED: dict[tuple[bool, str], dict[str, Any]] = {}


def is_before(paddle_version: int | None, release: int) -> bool:
    """Whether a legacy file is older than a release. A build from source writes version 0."""
    return paddle_version is not None and paddle_version < release


def major(paddle_version: int | None) -> int | None:
    return paddle_version and paddle_version // 1_000_000


def _argument(word: str) -> Argument:
    name, _, others = word.lstrip("*#$@").partition("=")
    sources = (*filter(None, others.split("|")), name.capitalize(), name)
    return Argument(name, word[0] if word[0] in "*#$@" else "", sources)


def _operators(names: str) -> Iterator[tuple[bool, str]]:
    for name in names.split():
        modern, *legacy = name.split("/")
        yield from ((False, each) for each in [modern] if each)
        yield from ((True, each) for each in legacy or [modern] if each)


def row(names: str, function: Callable[..., Any], signature: str = "x") -> None:
    arguments, _, results = signature.partition(">")
    inputs, _, attributes = (tuple(map(_argument, x.split())) for x in arguments.partition(";"))
    entry = Row(function, inputs, attributes, tuple(results.split()) or ("Out",))
    for is_legacy, name in _operators(names):
        (LEGACY if is_legacy else PIR)[name] = entry


def ignore(names: str, words: str) -> None:
    """Attributes and inputs that change no result: `momentum` at any value, and `head_number=1`
    at that one. `input4` is a PIR input by its position. The name `*` means every operator."""
    pairs = (word.partition("=") for word in words.split())
    values = {name: ast.literal_eval(value) if value else ... for name, _, value in pairs}
    for key in _operators(names):
        IGNORED.setdefault(key, {}).update(values)


def operator(names: str, signature: str = "x") -> Callable[[F], F]:
    """A row for a function of its own, where no op takes the arguments as they come."""

    def add(function: F) -> F:
        row(names, function, signature)
        return function

    return add
