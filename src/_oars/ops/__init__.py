"""The ops on tensors, a folder for each kind of work.

Importing this package finds the general ops and gathers them here, as `tools/write_stubs.py`
lists for editors. Those in `nn` and `vision` load when they are first used.
"""

import importlib
import pkgutil

from _oars.engine.runtime.ops import OPS


def _import_all(package: str, skipped: tuple[str, ...] = ()) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if module.name not in skipped:
            importlib.import_module(name := f"{package}.{module.name}")
            if module.ispkg:
                _import_all(name)


_import_all(__name__, skipped=("nn", "vision"))
__all__ = [each.name for each in OPS if each.public]
globals().update({each.name: each.function for each in OPS if each.public})
