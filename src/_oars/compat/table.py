"""Reads the surface: the table, in `surface/`, of Paddle's modules and the names in each.

    ["paddle.optimizer.adamw"]
    "_oars.optimizers.adam" = "AdamW"

Each key is a source, and its value the names that are taken from it. `alias=name` renames one.
A source may be another module of the surface, and then `* -name` takes all of its names but that
one. These keys are no sources:

    own      names that Paddle lacks and our docs show; `*` if that is the whole module
    refused  names that exist so that a library imports, under the reason why using them raises
    call     what calling the module calls, as `module:name`
    main     the name that `python -m` calls

`public.toml` holds Paddle's own lists of public names, which give `__all__` and the coverage.
Only the standard library is imported here, since the build reads the table too.
"""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

_SETTINGS = ("own", "refused", "call", "main")


class Source(NamedTuple):
    """Where a name comes from. `attribute` may be a dotted path."""

    module: str
    attribute: str


class Refusal(NamedTuple):
    name: str
    reason: str


@functools.cache
def modules() -> dict[str, str]:
    """Every module, and the text of its entry. A package that only holds others needs none.

    A program uses few modules, so parsing them all would waste a tenth of the import's time.
    """
    texts: dict[str, str] = {}
    for path in sorted(Path(__file__).with_name("surface").glob("*.toml")):
        for text in re.split(r"^(?=\[)", path.read_text("utf-8"), flags=re.M)[1:]:
            name = text.split('"', 2)[1]
            texts[name] = texts.get(name, "") + text
    for name in list(texts):
        while name := name.rpartition(".")[0]:
            texts.setdefault(name, "")
    return texts


@functools.cache
def entry(module: str) -> dict[str, Any]:
    return tomllib.loads(modules()[module]).get(module, {})


@functools.cache
def submodules(package: str) -> list[str]:
    parts = (name.rpartition(".") for name in modules())
    return sorted(child for parent, _, child in parts if parent == package)


@functools.cache
def names(module: str) -> dict[str, Source | Refusal]:
    found: dict[str, Source | Refusal] = {}
    for source, text in entry(module).items():
        if source in _SETTINGS:
            continue
        inherited = names(source) if source in modules() and source != module else {}
        for word in text.split():
            name, _, attribute = word.partition("=")
            if word == "*":
                found |= {k: v for k, v in inherited.items() if f"-{k}" not in text.split()}
            elif word[0] != "-":
                found[name] = inherited.get(attribute or name) or Source(source, attribute or name)
    for reason, text in entry(module).get("refused", {}).items():
        found |= {name: Refusal(f"{module}.{name}", reason) for name in text.split()}
    return found


@functools.cache
def public_names() -> dict[str, list[str]]:
    """What Paddle lists in each of its public modules, whether oars has it or not."""
    listed = tomllib.loads(Path(__file__).with_name("public.toml").read_text("utf-8"))
    return {module: text.split() for module, text in listed.items()}


def star_names(module: str) -> list[str]:
    """What `import *` gives. Paddle's list matters, since some other names hide built-ins."""
    have = [*names(module), *submodules(module)]
    if module in public_names():
        return [name for name in public_names()[module] if name in have]
    return [name for name in names(module) if not name.startswith("_")]
