"""Reads an `aoa_config`: statements that make one checkpoint's tensors from another's.

    layers.$LAYER_ID.gate^T, layers.$LAYER_ID.up^T -> layers.$LAYER_ID.both, axis=1

Placeholders repeat a statement for each number that the source has there. A `*` lists all such
names in one statement, and `x[0:2]` lists `x_0, x_1`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

FUSIONS = ("fused_ffn", "fused_qkv", "fused_qkv_old")
_SETTINGS = ("axis", "permute", "dtype", "src_dtype", "dst_dtype")
_COUNTS = ("num_heads", "num_key_value_groups")
_PLACEHOLDER = re.compile(r"\$(?:LAYER_ID_OFFSET|LAYER_ID|EXPERT_ID)")
_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")  # a comma within quotes does not end one


class Statement(NamedTuple):
    text: str
    inputs: list[str]
    outputs: list[str]
    options: dict[str, Any]


def _parsed(text: str) -> Statement:
    left, arrow, right = "".join(text.split()).partition("->")
    outputs, options = [], dict[str, Any]()
    for item in _ITEM.findall(right):
        name, equals, value = item.partition("=")
        if name in FUSIONS:
            options["fusion"] = name
        elif not equals:
            outputs.append(item)
        elif name in _SETTINGS + _COUNTS:
            options[name] = value.strip("'\"")
        else:
            raise ValueError(f"the statement {text!r} has the unknown attribute {name}")
    if not (left and arrow and outputs):
        raise ValueError(f"expected a statement such as 'a -> b', got {text!r}")
    return Statement(text, left.split(","), outputs, options)


def _numbers(name: str, holes: re.Pattern[str], keys: Collection[str]) -> list[tuple[int, ...]]:
    """The numbers that fill the name's holes, for each of the keys that fits it."""
    pattern = re.compile(r"(\d+)".join(map(re.escape, holes.split(name.removesuffix("^T")))))
    return sorted(tuple(map(int, x.groups())) for x in map(pattern.fullmatch, keys) if x)


def _filled(names: list[str], numbers: Mapping[str, int]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda x: str(numbers.get(x[0], x[0])), name) for name in names]


def _repeated(each: Statement, sources: Collection[str], reverse: bool) -> Iterator[Statement]:
    names = each.outputs if reverse else each.inputs + each.outputs
    if (first := next(filter(_PLACEHOLDER.search, names), None)) is None:
        yield each
        return
    for found in _numbers(first, _PLACEHOLDER, sources):
        left = dict(zip(_PLACEHOLDER.findall(first), found))
        right = {hole: n - hole.endswith("OFFSET") for hole, n in left.items()}
        yield each._replace(inputs=_filled(each.inputs, left), outputs=_filled(each.outputs, right))


def _listed(names: list[str], keys: Collection[str]) -> list[str]:
    listed: list[str] = []
    for name in names:
        if span := re.fullmatch(r"(.+)\[(\d+):(\d+)\]", name):
            listed += (f"{span[1]}_{n}" for n in range(int(span[2]), int(span[3])))
        elif "*" in name and (numbers := _numbers(name, re.compile(r"\*"), keys)):
            listed += (name.replace("*", str(n)) for n, *_ in numbers)
        else:
            listed.append(name)
    return listed


def _reversed(each: Statement) -> Statement:
    options = dict(each.options)
    if "dtype" in options:
        raise ValueError(f"to be reversed, {each.text!r} needs src_dtype and dst_dtype")
    if "src_dtype" in options:
        options["dst_dtype"] = options["src_dtype"]
    if order := ast.literal_eval(options.get("permute", "[]")):
        options["permute"] = str(sorted(range(len(order)), key=order.__getitem__))
    return Statement(each.text, each.outputs, each.inputs, options)


def statements(
    config: Mapping[str, Any], sources: Collection[str], targets: Collection[str]
) -> list[Statement]:
    """The statements with plain names, in the order and direction in which they apply."""
    reverse = config.get("aoa_config_reverse", False)
    left, right = (targets, sources) if reverse else (sources, targets)
    found = [
        each._replace(inputs=_listed(each.inputs, left), outputs=_listed(each.outputs, right))
        for text in config.get("aoa_statements", ())
        for each in _repeated(_parsed(text), sources, reverse)
    ]
    return [_reversed(each) for each in reversed(found)] if reverse else found
