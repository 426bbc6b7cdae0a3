"""The ops on tensors, a module for each family.

Importing this package finds the modules, exports their ops, and attaches Tensor's methods.
`tools/write_stubs.py` lists the outcome for editors.
"""

import importlib
import pkgutil

from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import OPS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = [each.name for each in OPS if each.public]
globals().update({each.name: each.function for each in OPS if each.public})
for _each in OPS:
    if _each.method:
        setattr(Tensor, _each.name, _each.function)
