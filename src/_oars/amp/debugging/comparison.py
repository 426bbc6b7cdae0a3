"""Setting the tensor checker's reports on two runs side by side."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _oars.amp.debugging.numerics import FLOAT16_MAX

Report = dict[str, str]

_MEASURES = ("max", "min", "mean")
_FIELDS = ("dtype", *_MEASURES, "num_zero", "num_inf", "num_nan")
_HEADINGS = ["op", "call", "numel", *(f"{run} {x}" for run in ("fp32", "fp16") for x in _FIELDS)]


def _reports(path: Path) -> dict[tuple[str, int], Report]:
    """By the op, and how many reports on it came before."""
    found, seen = {}, Counter[str]()
    for line in path.read_text("utf-8").splitlines() if path.exists() else ():
        if "[PRECISION]" in line:
            report = dict(re.findall(r"(\w+)=([^,\]]*)", line))
            found[report["op"], seen[report["op"]]] = report
            seen[report["op"]] += 1
    return found


def _numbers(report: Report, scale: float = 1) -> list[float]:
    return [float(report[each]) * scale for each in _MEASURES] if report else []


def _cells(report: Report, numbers: list[float]) -> list[Any]:
    if not report:
        return [None] * len(_FIELDS)
    shown = [each if math.isfinite(each) else str(each) for each in numbers]
    return [report["dtype"], *shown, *(int(report.get(each, 0)) for each in _FIELDS[4:])]


def _suspects(full_log: Path, half_log: Path, loss_scale: float) -> Iterator[list[Any]]:
    full, half = _reports(full_log), _reports(half_log)
    for key in half | full:
        first, second = full.get(key, {}), half.get(key, {})
        a, b = _numbers(first, loss_scale if key[0].endswith("_grad") else 1), _numbers(second)
        fits = all(abs(each) < FLOAT16_MAX for each in a + b)
        if not fits or not all(math.isclose(*x, rel_tol=0.01, abs_tol=0.01) for x in zip(a, b)):
            yield [*key, int((first or second)["numel"]), *_cells(first, a), *_cells(second, b)]


def compare_accuracy(
    dump_path: str,
    another_dump_path: str,
    output_filename: str,
    loss_scale: float = 1,
    dump_all_tensors: bool = False,
) -> None:
    """Write a workbook of the results that differ between a run in float32 and one in float16.

    It has a sheet for each rank, with a row for each result that does not fit float16, or whose
    maximum, minimum or mean differs by over 0.01 and 1%. This needs the package xlsxwriter.

    Args:
        dump_path, another_dump_path: The tensor checker's `output_dir` in those two runs.
        output_filename: Where to write, in Excel's format.
        loss_scale: What the second run multiplied its loss by, and so its gradients.
        dump_all_tensors: Must be False, as in Paddle.
    """
    if dump_all_tensors:
        raise AssertionError("compare_accuracy: dump_all_tensors is not supported, as in Paddle")
    try:
        import xlsxwriter
    except ImportError as error:
        raise ImportError("compare_accuracy needs xlsxwriter: install oars[debugging]") from error
    folders = Path(dump_path), Path(another_dump_path)
    names = sorted({log.name for folder in folders for log in folder.glob("worker_*")})
    if not names:
        raise FileNotFoundError(f"compare_accuracy: {dump_path} has no reports of the checker")
    sheets = {x: list(_suspects(folders[0] / x, folders[1] / x, loss_scale)) for x in names}
    with xlsxwriter.Workbook(output_filename, {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate([_HEADINGS, *rows]):
                sheet.write_row(number, 0, row)
