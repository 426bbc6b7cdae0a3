"""A plain-text table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class Table:
    def __init__(self, table_heads: Sequence[str]) -> None:
        self.table_heads = list(table_heads)
        self.data: list[list[str]] = []

    def add_row(self, row: Sequence[Any]) -> None:
        self.data.append([str(cell) for cell in row])

    def print_table(self) -> None:
        widths = [max(map(len, column)) for column in zip(self.table_heads, *self.data)]
        rule = ["-" * width for width in widths]
        for row in (self.table_heads, rule, *self.data, rule):
            print("  ".join(map(str.ljust, row, widths)).rstrip())
