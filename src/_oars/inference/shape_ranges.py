"""The file of `Config.collect_shape_range_info`, in protobuf's text format."""

import json
import os
from collections.abc import Iterable

from _oars.engine.core.shapes import Shape
from _oars.utils.files import replacing


class ShapeRanges:
    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._seen: dict[str, dict[Shape, None]] = {}

    def add(self, shapes: Iterable[tuple[str, Shape]]) -> None:
        new = [(name, dims) for name, dims in shapes if dims not in self._seen.setdefault(name, {})]
        for name, dims in new:
            self._seen[name][dims] = None
        if new:
            self._write()

    def _write(self) -> None:
        lines = []
        for name, shapes in self._seen.copy().items():
            axes = list(zip(*shapes.copy()))
            lines += ["shape_range_info {", f"  name: {json.dumps(name, ensure_ascii=False)}"]
            for field, choose in (("min", min), ("max", max), ("opt", max)):
                lines += [f"  {field}_shape: {choose(sizes)}" for sizes in axes]
            lines.append("}")
        with replacing(self._path) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
