"""Writes what the surface covers into docs/compatibility.md. With --check, only compares."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from _oars.compat import table

PAGE = Path(__file__).parents[1] / "docs/compatibility.md"
SECTION = re.compile(
    r"(<!-- Written by tools/write_coverage.py. -->\n).*(<!-- End. -->)", re.DOTALL
)


def present(module):
    if module not in table.modules():
        return 0
    found = [table.names(module).get(name) for name in table.star_names(module)]
    return sum(not isinstance(each, table.Refusal) for each in found)


def coverage():
    counts = {name: (present(name), len(listed)) for name, listed in table.public_names().items()}
    groups = {
        "All of them": [f"`{name}`" for name, (n, total) in counts.items() if n == total],
        "Some": [f"`{name}` {n}/{total}" for name, (n, total) in counts.items() if 0 < n < total],
        "None": [f"`{name}`" for name, (n, _) in counts.items() if not n],
    }
    have, total = map(sum, zip(*counts.values()))
    rows = [f"| {kind} | {', '.join(modules)} |" for kind, modules in groups.items()]
    head = [f"oars has {have:,} of the {total:,} names that Paddle lists as public.", ""]
    return "\n".join([*head, "| Names | Modules |", "|---|---|", *rows]).replace("`paddle.", "`")


def refusals():
    by_reason = defaultdict(set)
    for module in table.modules():
        for source in table.names(module).values():
            if isinstance(source, table.Refusal):
                by_reason[source.reason].add(f"`{source.name.removeprefix('paddle.')}`")
    rows = [f"| {', '.join(sorted(names))} | {why} |" for why, names in sorted(by_reason.items())]
    head = "These names exist so that libraries import. Using one raises NotImplementedError."
    return "\n".join([head, "", "| Refused | Why |", "|---|---|", *rows])


if __name__ == "__main__":
    old = PAGE.read_text("utf-8")
    new = SECTION.sub(lambda found: f"{found[1]}{coverage()}\n\n{refusals()}\n{found[2]}", old)
    if "--check" not in sys.argv:
        PAGE.write_text(new, "utf-8")
    elif new != old:
        sys.exit(f"{PAGE.name} is out of date; run `make stubs`")
