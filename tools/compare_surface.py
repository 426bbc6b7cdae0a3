"""Holds the declared surface against a real Paddle: `compare_surface.py PYTHON_WITH_PADDLE`.

Each declared name must be in Paddle's module of the same path, and in the module that defines it.
"""

import contextlib
import importlib
import runpy
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

TABLE = Path(__file__).parents[1] / "src/_oars/compat/table.py"


def differences(table):
    declared = table.modules()
    for path in declared:
        own = table.entry(path).get("own", "").split()
        if own == ["*"] or path.endswith("__main__") or not table.names(path):
            continue
        try:
            module = importlib.import_module(path)
        except ImportError:
            yield f"Paddle has no module {path}"
            continue
        for name in table.names(path).keys() - own:
            if not hasattr(module, name):
                yield f"Paddle has no {path}.{name}"
                continue
            thing = getattr(module, name)
            if isinstance(thing, ModuleType) and name in table.submodules(path):
                yield f"{path}.{name} is a module in Paddle"
            home = getattr(thing, "__module__", None) or ""
            is_defined = home.startswith("paddle") and "libpaddle" not in home
            is_at_home = is_defined and getattr(sys.modules.get(home), name, None) is thing
            if is_at_home and not (home in declared and name in table.names(home)):
                yield f"{name} is not declared in {home}, where Paddle defines it"
    for path, names in table.public_names().items():
        with contextlib.suppress(ImportError):
            if set(importlib.import_module(path).__all__) != set(names):
                yield f"public.toml is not Paddle's list for {path}"


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(subprocess.run([sys.argv[1], __file__]).returncode)
    found = sorted(set(differences(SimpleNamespace(**runpy.run_path(str(TABLE))))))
    print(*found, f"{len(found)} differences", sep="\n")
    sys.exit(bool(found))
