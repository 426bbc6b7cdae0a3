"""Seeded random Python, with control flow, views, writes and lists, gives the same results
eagerly, in both modes of `to_static`, and exported."""

import itertools
import os
import random
import runpy

import numpy as np
import pytest
from oars.static import InputSpec

import oars

COUNT = int(os.environ.get("OARS_RANDOM_PROGRAMS", "0")) // 20 or 12
START = """import oars
def function(x):
    a, b, m, k, items = x[0] + 1, x[-1] * 2, x + 0, 0, [x[0] * 1]
    first = m[0]
"""
RESULT = "a + b + first, m, oars.to_tensor(k), oars.concat(items)"


class Writer:
    """`a`, `b` and `first` are rows, `m` has any number of them, and `k` is a Python int."""

    def __init__(self, seed):
        self.choose, self.loops = random.Random(seed).choice, 0

    def row(self):
        rows = ["a", "b", "first", "m[k % len(m)]", "items[-1]", "items[k % len(items)]"]
        left, right = self.choose(rows), self.choose(rows)
        return self.choose([f"({left} + {right}) % 7", f"({left} * k + 1) % 5", f"{left} - 1"])

    def condition(self, depth=0):
        simple = ["a.sum() > 4", "b[0] < a[1]", "len(x) > 2", "k % 2", "0 < k < len(m)", "True"]
        if depth or self.choose([0, 1, 1]):
            return self.choose([*simple, "len(items) == 2", "x.shape[0] in (1, 4)"])
        left, right = self.condition(1), self.condition(1)
        return self.choose([f"{left} and {right}", f"{left} or {right}", f"not {left}"])

    def simple(self):
        return self.choose(
            [
                f"a = {self.row()}",
                f"b = {self.row()} if {self.condition()} else b + 1",
                "k += 1",
                "assert len(m) and (k >= 0 or a.sum() < 0)",
                "k = min(k + int(a[0] > 2), len(x))",
                f"m[k % len(m)] = {self.row()}",
                "first.add_(oars.ones_like(first))",
                f"items.append({self.row()})",
                "b = (items.pop() if len(items) > 1 else b) + 0",
                "x = oars.concat([x, x[:1]])[:6]",
            ]
        )

    def loop(self):
        self.loops += 1
        n = f"n{self.loops}"
        counted = [f"{n} = 0", f"while {n} < 3 and ({self.condition()}):", f"    {n} += 1"]
        sources = ["range(len(x))", "range(2)", "x", "enumerate(x[1:])", "range(k % 3, 0, -1)"]
        return self.choose([counted, *([f"for {n} in {each}:"] for each in sources)])

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.choose([1, 2, 3]) if depth else 4):
            kind = self.choose(["simple", "simple", "if", "loop"]) if depth < 3 else "simple"
            if kind == "simple":
                lines.append(self.simple())
                continue
            lines += self.loop() if kind == "loop" else [f"if {self.condition()}:"]
            lines += self.block(depth + 1, in_loop or kind == "loop")
            jumps = [f"return {RESULT}", *["break", "continue"] * in_loop]
            if kind == "if" and self.choose([0, 1]):
                lines.append(f"    {self.choose(jumps)}")
            if self.choose([0, 0, 1]):
                lines += ["else:", *self.block(depth + 1, in_loop)]
        return [f"    {line}" for line in lines]


@pytest.mark.parametrize("seed", range(COUNT))
def test_both_modes_and_an_export_agree_with_python(seed, tmp_path):
    text = START + "\n".join([*Writer(seed).block(0, False), f"    return {RESULT}\n"])
    (tmp_path / "program.py").write_text(text)
    function = runpy.run_path(str(tmp_path / "program.py"))["function"]
    with oars.testing.jit("0"):
        oars.jit.save(function, tmp_path / "m", [InputSpec([None, 2], "int64")])
        compiled = [oars.jit.to_static(function, full_graph=each) for each in (False, True)]
        forms = [*compiled, oars.jit.load(tmp_path / "m")]
        for rows, form in itertools.product((1, 2, 4, 2), forms):
            x = np.random.default_rng([seed, rows]).integers(0, 5, (rows, 2))
            for got, wanted in zip(
                form(oars.to_tensor(x)), function(oars.to_tensor(x)), strict=True
            ):
                np.testing.assert_array_equal(got, wanted, text)
