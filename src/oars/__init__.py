"""oars runs PaddlePaddle programs unchanged, on machine code that it generates through LLVM.

This package has no code of its own: `_oars/compat/surface` declares its modules and their names.
"""

import sys

from _oars.compat import modules
from _oars.compat.adapters import tensor

tensor.attach()
modules.install(sys.modules[__name__])
del modules, sys, tensor
