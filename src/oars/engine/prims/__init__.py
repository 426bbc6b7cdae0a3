"""The primitives, a file for each family.

Gradient rules are written with primitives, reached through this package or through Tensor's
operators, so they can be differentiated in their turn.
"""

from oars.engine.prims.arithmetic import *
from oars.engine.prims.bounds import *
from oars.engine.prims.checks import *
from oars.engine.prims.complex_parts import *
from oars.engine.prims.contraction import *
from oars.engine.prims.conversion import *
from oars.engine.prims.convolution import *
from oars.engine.prims.derived import *
from oars.engine.prims.digits import *
from oars.engine.prims.elementary import *
from oars.engine.prims.factorisations import *
from oars.engine.prims.fourier import *
from oars.engine.prims.indexed import *
from oars.engine.prims.lattices import *
from oars.engine.prims.linalg import *
from oars.engine.prims.logic import *
from oars.engine.prims.matrices import *
from oars.engine.prims.randomness import *
from oars.engine.prims.reductions import *
from oars.engine.prims.restriding import *
from oars.engine.prims.scans import *
from oars.engine.prims.scatter_reductions import *
from oars.engine.prims.sorting import *
from oars.engine.prims.special import *
from oars.engine.prims.spectra import *
from oars.engine.prims.transfer import beside, moved, transfer
from oars.engine.prims.views import *
