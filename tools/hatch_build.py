"""The build hook that writes the surface as stubs, so that editors know `oars` and `paddle`."""

import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# oars_alias.pth puts the second folder on sys.path, unless a real Paddle is installed.
ROOTS = {"oars": "oars-stubs", "paddle": "oars_typings/paddle-stubs"}


def stub(table, module, root):
    lines = [f"from . import {child} as {child}" for child in table.submodules(module)]
    lines = [line for line in lines if line.split()[-1] not in table.names(module)]
    for name, source in table.names(module).items():
        if isinstance(source, table.Refusal):
            lines.append(f"{name}: Any")
            continue
        home = (
            source.module.replace("paddle", root, 1) if source.module[0] == "p" else source.module
        )
        first, dot, rest = source.attribute.partition(".")
        if source.attribute == name:
            lines.append(f"from {home} import {name} as {name}")
        else:
            lines += [f"from {home} import {first} as _{first}_", f"{name} = _{first}_{dot}{rest}"]
    lines = ["from typing import Any", *dict.fromkeys(lines)]
    return "\n".join([*lines, f"__all__ = {table.star_names(module)}", ""])


class StubsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        source = Path(self.root, "src/_oars/compat/table.py")
        table = SimpleNamespace(**runpy.run_path(str(source)))
        self._folder = tempfile.TemporaryDirectory()
        for root, target in ROOTS.items():
            folder = Path(self._folder.name, root)
            for module in table.modules():
                path = folder.joinpath(*module.split(".")[1:])
                path = (
                    path / "__init__.pyi" if table.submodules(module) else path.with_suffix(".pyi")
                )
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(stub(table, module, root), "utf-8")
            build_data["force_include"][str(folder)] = target

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
