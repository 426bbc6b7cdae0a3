"""Completes docstrings, so that an argument that many share is explained once.

A docstring is prose, then any `Args:` section, then any examples. A parameter is explained by an
entry of that section, which may list several, or by prose that names it in backquotes.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

# These mean the same wherever they occur, unless a docstring says otherwise.
COMMON = {
    "name": "A label, which changes no result.",
    "out": "A tensor to write the result into, or one for each result.",
    "device": "Where the tensors are made; by default, on the current device.",
    "requires_grad": "Whether the result is to receive a gradient.",
    "pin_memory": "Whether to ask for page-locked memory, which changes no value.",
    "weight_attr": "A `ParamAttr`, an initializer or a name for the weight.",
    "bias_attr": "A `ParamAttr`, an initializer or a name for the bias; False for no bias.",
}

_ENTRY = re.compile(r"^ +(\*{0,2}\w+(?:, \w+)*): (.*(?:\n(?! +\*{0,2}\w+(?:, \w+)*: ).+)*)", re.M)


def sections(doc: str) -> tuple[str, dict[str, str], str]:
    """The prose, the text for each parameter, and the examples."""
    text, mark, examples = doc.partition(">>>")
    prose, _, listed = text.partition("Args:\n")
    found = _ENTRY.findall(listed.rstrip()) if listed else ()
    entries = {name.lstrip("*"): text for names, text in found for name in names.split(", ")}
    return prose.rstrip(), entries, mark + examples


def parameters(thing: Any) -> list[str]:
    """The named ones, of a function or of a class's constructor."""
    listed = inspect.signature(thing).parameters.values()
    named = [x.name for x in listed if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    return [name for name in named if name not in ("self", "cls") and name[0] != "_"]


def unexplained(doc: str, names: Iterable[str]) -> list[str]:
    prose, entries, _ = sections(doc)
    return [name for name in names if name not in entries and f"`{name}`" not in prose]


def completed(doc: str | None, names: Iterable[str], known: Mapping[str, str]) -> str | None:
    """`doc` with an entry from `known` for each of the parameters `names` that it leaves out."""
    if not doc or not (lacking := unexplained(doc, [name for name in names if name in known])):
        return doc
    prose, entries, examples = sections(doc)
    entries |= {name: known[name] for name in lacking}
    sharing: dict[str, list[str]] = {}
    for name in dict.fromkeys([*names, *entries]):
        if name in entries:
            sharing.setdefault(entries[name], []).append(name)
    last_line = doc.rpartition("\n")[2]
    margin = "\n" + last_line * last_line.isspace()
    lines = [
        f"    {', '.join(each)}: " + f"{margin}        ".join(map(str.strip, text.splitlines()))
        for text, each in sharing.items()
    ]
    return margin.join([prose + "\n", "Args:", *lines]) + (
        f"\n{margin}{examples}" if examples else margin
    )


def arguments_of(*sources: Any) -> Callable[[T], T]:
    """Explain what a function or class leaves out as the `Args:` sections of `sources` do.

    The first source that has an entry wins.
    """

    def complete(thing: T) -> T:
        known = COMMON.copy()
        for source in reversed(sources):
            known |= sections(source.__doc__ or "")[1]
        thing.__doc__ = completed(thing.__doc__, parameters(thing), known)
        return thing

    return complete
