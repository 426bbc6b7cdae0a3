"""The primitives, a file for each family.

Gradient rules are written with primitives, reached through this package or through Tensor's
operators, so they can be differentiated in their turn.
"""

from _oars.engine.prims.arithmetic import *
from _oars.engine.prims.bounds import *
from _oars.engine.prims.checks import *
from _oars.engine.prims.complex_parts import *
from _oars.engine.prims.contraction import *
from _oars.engine.prims.conversion import *
from _oars.engine.prims.convolution import *
from _oars.engine.prims.derived import *
from _oars.engine.prims.digits import *
from _oars.engine.prims.elementary import *
from _oars.engine.prims.factorisations import *
from _oars.engine.prims.fourier import *
from _oars.engine.prims.indexed import *
from _oars.engine.prims.lattices import *
from _oars.engine.prims.linalg import *
from _oars.engine.prims.logic import *
from _oars.engine.prims.matrices import *
from _oars.engine.prims.randomness import *
from _oars.engine.prims.reductions import *
from _oars.engine.prims.regions import *
from _oars.engine.prims.restriding import *
from _oars.engine.prims.scans import *
from _oars.engine.prims.scatter_reductions import *
from _oars.engine.prims.sorting import *
from _oars.engine.prims.special import *
from _oars.engine.prims.spectra import *
from _oars.engine.prims.suppression import *
from _oars.engine.prims.transfer import beside, moved, transfer
from _oars.engine.prims.views import *
