"""Linear algebra, as in `paddle.linalg`."""

from oars.tensor.covariance import corrcoef, cov
from oars.tensor.decompositions import (
    cholesky,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    householder_product,
    lu,
    lu_unpack,
    ormqr,
    qr,
    svd,
    svdvals,
)
from oars.tensor.diagonals import diagonal
from oars.tensor.matmul import matmul
from oars.tensor.matrix_functions import det, matrix_exp, matrix_power, slogdet
from oars.tensor.norms import cond, matrix_norm, norm, vector_norm
from oars.tensor.random_projections import pca_lowrank, svd_lowrank
from oars.tensor.reordering import matrix_transpose
from oars.tensor.solvers import (
    cholesky_inverse,
    cholesky_solve,
    lstsq,
    lu_solve,
    matrix_rank,
    pinv,
    solve,
    triangular_solve,
)
from oars.tensor.solvers import inverse as inv
from oars.tensor.vector_products import cross, multi_dot, vecdot

__all__ = [
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "cond",
    "corrcoef",
    "cov",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "lstsq",
    "lu",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "ormqr",
    "pca_lowrank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svd_lowrank",
    "svdvals",
    "triangular_solve",
    "vecdot",
    "vector_norm",
]
