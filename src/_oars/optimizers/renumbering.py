"""Matches saved state to a model that was built again, and so has other numbers in its names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

# `linear_3.w_0` has a kind of layer, a number and a role. A key goes on after its owner's name.
_NAME = re.compile(r"(?P<kind>.+?)_(?P<number>\d+)(?P<role>\.[wb]_\d+)")


def _by_kind(names: Iterable[str]) -> dict[str, set[tuple[int, str]]]:
    kinds = defaultdict(set)
    for found in filter(None, map(_NAME.match, names)):
        kinds[found["kind"]].add((int(found["number"]), found["role"]))
    return kinds


def renumbered(keys: Collection[str], parameters: Iterable[str]) -> dict[str, str]:
    """A new key for each, if just one shift for each kind of layer makes all fit. Else nothing.

    Building again shifts every kind. If one stays, the others are new layers, as a new head is.
    """
    present, shifts = _by_kind(parameters), dict[str, int]()
    for kind, saved in _by_kind(keys).items():
        here, first = present.get(kind, set()), min(saved)[0]
        tried = {number - first for number, _ in here}
        fitting = [by for by in tried if all((n + by, role) in here for n, role in saved)]
        if len(fitting) != 1 or fitting == [0]:
            return {}
        shifts[kind] = fitting[0]

    def shifted(found: re.Match[str]) -> str:
        return f"{found['kind']}_{int(found['number']) + shifts[found['kind']]}{found['role']}"

    return {key: _NAME.sub(shifted, key, count=1) for key in keys}
