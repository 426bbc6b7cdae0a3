"""Factors are compared with SciPy's, and checked again through the products that they must give.

Those products carry the gradient checks where a factor has a free phase, or where a Hermitian
input's gradient is shared between its triangles.
"""

import numpy as np
import scipy.linalg

import oars
from _oars.testing.modes import widened
from oars import linalg
from tests.ops.table import FLOATS, INEXACT, NUMBERS, OpCase, Sample

SQUARE = [(2, 2), (2, 3, 3), (1, 1)]
RECTANGLES = [(3, 2), (2, 3), (1, 3), (3, 1), (2, 3, 3)]
EMPTY_SQUARE = [(0, 0), (0, 2, 2)]
EMPTY = [*EMPTY_SQUARE, (0, 2), (2, 0)]


def dominant(draw, *shape):
    """Well conditioned, with every triangle that of a positive definite matrix."""
    return draw.of(widened(draw(*shape, low=-1, high=1)) + 4 * np.eye(*shape[-2:]))


def of(shapes, *options, make=lambda draw, *shape: draw(*shape)):
    """Each shape with each of the options, if there are any."""
    extras = [(option,) for option in options] or [()]
    return lambda draw: [Sample(make(draw, *shape), *more) for shape in shapes for more in extras]


def invertible(*options):
    return of(SQUARE + EMPTY_SQUARE, *options, make=dominant)


def systems(*options):
    shapes = [
        ((2, 2), (2, 2)),
        ((2, 1, 2, 2), (1, 2, 2, 1)),
        ((0, 0), (0, 2)),
        ((0, 2, 2), (1, 2, 1)),
    ]

    def samples(draw):
        yield from (Sample(dominant(draw, *a), draw(*b)) for a, b in shapes)
        yield from (Sample(dominant(draw, 2, 2), draw(2, 2), *each) for each in options)

    return samples


def batched(function, signature):
    return lambda x, *args: np.vectorize(lambda m: function(m, *args), signature=signature)(x)


def h(x):
    return x.conj().transpose([*range(x.ndim - 2), -1, -2])


def hermitian(x, upper=False):
    strict = np.triu(x, 1) if upper else np.tril(x, -1)
    return strict + h(strict) + x.real * np.eye(x.shape[-1])


def solve_samples(draw):
    yield from systems([False])(draw)
    yield Sample(dominant(draw, 2, 2, 2), draw(2))


def solve(x, y, left=True):
    return np.linalg.inv(x) @ y if left else y @ np.linalg.inv(x)


def triangular_solve(x, y, upper=True, transpose=False, unitriangular=False):
    x = np.triu(x) if upper else np.tril(x)
    x = np.where(np.eye(x.shape[-1]) * unitriangular, 1, x)
    return solve(x.swapaxes(-1, -2) if transpose else x, y)


def from_factor(x, upper=False):
    return h(x) @ x if upper else x @ h(x)


def cholesky_systems(draw):
    return [Sample(s.args[1], s.args[0], *s.args[2:]) for s in systems([True])(draw)]


def lu(x, pivot=True):
    packed, pivots = scipy.linalg.lu_factor(x)
    return packed, pivots.astype("int32") + 1


def pivoted(draw):
    yield Sample(draw(3, 3), np.array([3, 3, 3], "int32"))
    yield Sample(draw(3, 2), np.array([2, 3], "int32"))
    yield Sample(draw(2, 3), np.array([2, 2], "int32"))


def lu_unpack(x, pivots):
    (rows, _), count = x.shape, len(pivots)
    permutation = np.eye(rows, dtype=x.dtype)
    for row, other in enumerate(pivots - 1):
        permutation[:, [row, other]] = permutation[:, [other, row]]
    return permutation, np.tril(x[:, :count], -1) + np.eye(rows, count), np.triu(x[:count])


def lu_systems(draw):
    pivots = np.array([2, 3, 3], "int32")
    return [Sample(draw(2, 3, 1), dominant(draw, 3, 3), pivots, trans) for trans in "NTC"]


def lu_solve(b, packed, pivots, trans):
    return np.array([scipy.linalg.lu_solve((packed, pivots - 1), m, "NTC".index(trans)) for m in b])


def multiplied_lu(x):
    p, lower, upper = linalg.lu_unpack(*linalg.lu(x))
    return p @ lower @ upper


def reflections(draw):
    shapes = [((3, 2), (2,)), ((2, 3, 3), (2, 2)), ((2, 2), (0,)), ((0, 2, 2), (0, 2))]
    return [Sample(draw(*x, low=-1, high=1), draw(*tau, low=0, high=1)) for x, tau in shapes]


def householder_product(x, tau):
    q = np.broadcast_to(np.eye(x.shape[-2], dtype=x.dtype), (*x.shape[:-1], x.shape[-2]))
    vectors = np.tril(x, -1) + np.eye(*x.shape[-2:])
    for i in range(tau.shape[-1]):
        q = q - tau[..., i, None, None] * q @ vectors[..., [i]] @ h(vectors[..., [i]])
    return q[..., : x.shape[-1]]


def reflected(draw):
    x, tau = reflections(draw)[0].args
    cases = [((2, 1), True, False), ((3, 1), True, True), ((1, 3), False, False)]
    return [Sample(x, tau, draw(*shape), *flags) for shape, *flags in cases]


def ormqr(x, tau, y, left, transpose):
    q = householder_product(x, tau)
    q = q.swapaxes(-1, -2) if transpose else q
    return q @ y if left else y @ q


def svd_products(library):
    def products(x, full):
        u, s, vh = library.svd(x, full)
        thin_u, _, thin_vh = library.svd(x, False)
        return s, thin_u @ thin_vh, u[..., :1] @ h(u[..., :1]), u @ h(u), h(vh) @ vh

    return products


def eigh_products(library):
    def products(x):
        values, vectors = library.eigh(x + h(x))
        return values, abs(vectors), vectors * values[..., None, :] ** 2 @ h(vectors)

    return products


def eig_products(library):
    def products(x):
        values, vectors = library.eig(x)
        return values + 0j, abs(vectors), vectors[..., :1] @ h(vectors[..., :1]) + 0j

    return products


def eig(x):
    return tuple(each + 0j for each in scipy.linalg.eig(x))


def overdetermined(draw):
    yield from (Sample(draw(3, 2), draw(3, 1), None, d) for d in ["gelsd", "gels", "gelsy"])
    yield Sample(draw(2, 3), draw(2, 2), None, "gelss")


def lstsq(x, y, rcond, driver):
    z, residuals, rank, values = np.linalg.lstsq(x, y)
    return (
        z,
        residuals[:0] if driver == "gelsy" else residuals,
        np.zeros(0, "int64") if driver == "gels" else np.int32(rank),
        values if driver in ("gelsd", "gelss") else values[:0],
    )


def ranked(draw):
    x = draw.of([[[1, 2], [2, 4], [0, 0]], [[3, 0], [0, 1], [0, 0]]])
    yield from (Sample(x), Sample(x, 2.0), Sample(x, rtol=0.5), Sample(draw(0, 2, 2)))
    yield Sample(draw.of([[1, 9], [1, 1]]), hermitian=True)


def matrix_rank(x, tol=None, hermitian=False, rtol=None):
    tol = tol if rtol is None else rtol * np.linalg.norm(x, 2, (-2, -1))
    return np.asarray(np.linalg.matrix_rank(x, tol, hermitian), "int64")


def cholesky(x, upper):
    lower = np.linalg.cholesky(x)
    return lower.conj().swapaxes(-1, -2) if upper else lower


def observations(draw):
    yield from (Sample(draw(2, 4)), Sample(draw(3, 2), False), Sample(draw(4)))


def weighted(draw):
    yield from observations(draw)
    yield Sample(draw(2, 3), True, False)
    yield Sample(draw(2, 3), fweights=np.array([1, 3, 2]), aweights=np.array([0.5, 1, 2]))


def cov(x, rowvar=True, ddof=True, **weights):
    return np.cov(x, rowvar=rowvar, ddof=int(ddof), **weights)


def chains(draw):
    shapes = [[(2, 3), (3, 1), (1, 2)], [(2,), (2, 3), (3, 2), (2,)], [(2, 0), (0,)]]
    return [Sample([draw(*shape) for shape in chain]) for chain in shapes]


def spatial(draw):
    return [Sample(draw(3, 2), draw(3, 2)), Sample(draw(3, 3), draw(3, 3), -1)]


def cross(x, y, axis=0):
    return np.cross(x, y, axis=axis)


DOUBLE = ("float64", "complex128")  # for signs, which hang on rounding
LAPACK = ("float32", "complex64", *DOUBLE)


def row(op, reference, samples, dtypes=INEXACT, slack=10, **more):
    return OpCase(op, reference, dtypes, samples, slack=slack, **more)


def product_row(name, op, reference, samples):
    return row(op, reference, samples, LAPACK, name=name)


CASES = [
    row(oars.inverse, np.linalg.inv, invertible()),
    row(linalg.solve, solve, solve_samples),
    row(linalg.triangular_solve, triangular_solve, systems([False], [True, True, True])),
    row(
        linalg.cholesky_solve,
        lambda x, y, upper=False: solve(from_factor(np.triu(y) if upper else np.tril(y), upper), x),
        cholesky_systems,
    ),
    row(
        linalg.cholesky_inverse,
        lambda x, upper: np.linalg.inv(from_factor(x, upper)),
        invertible(False, True),
    ),
    row(linalg.lu_solve, lu_solve, lu_systems),
    row(linalg.pinv, np.linalg.pinv, of(RECTANGLES + EMPTY)),
    row(linalg.lstsq, lstsq, overdetermined),
    row(linalg.matrix_rank, matrix_rank, ranked, order=0),
    row(linalg.det, np.linalg.det, of(SQUARE + EMPTY_SQUARE), order=3),
    row(linalg.slogdet, lambda x: np.stack(np.linalg.slogdet(x)), of(SQUARE + EMPTY_SQUARE)),
    row(linalg.matrix_power, np.linalg.matrix_power, of(SQUARE[:2], 5, -2, 0, 1, make=dominant)),
    row(linalg.matrix_exp, scipy.linalg.expm, of(SQUARE + EMPTY_SQUARE)),
    row(
        oars.cholesky,
        lambda x, upper: cholesky(hermitian(x, upper), upper),
        invertible(False, True),
        order=0,
    ),
    product_row(
        "cholesky_of_hermitian",
        lambda x, upper: oars.cholesky(x + h(x), upper),
        lambda x, upper: cholesky(x + h(x), upper),
        invertible(False, True),
    ),
    row(linalg.lu, batched(lu, "(m,n)->(m,n),(k)"), of(RECTANGLES)),
    row(linalg.lu_unpack, lu_unpack, pivoted),
    product_row("lu_multiplied", multiplied_lu, lambda x: x, of(RECTANGLES + EMPTY)),
    row(linalg.qr, np.linalg.qr, of(RECTANGLES[:2] + EMPTY, "reduced", "r")),
    # The further columns of a complex Q have a free phase.
    row(
        linalg.qr, np.linalg.qr, of(RECTANGLES[:2] + EMPTY, "complete"), FLOATS, name="qr_complete"
    ),
    row(linalg.householder_product, householder_product, reflections),
    row(linalg.ormqr, ormqr, reflected),
    row(
        linalg.svd,
        batched(scipy.linalg.svd, "(m,n)->(m,a),(k),(b,n)"),
        of(RECTANGLES, False, True),
        DOUBLE,
        order=0,
    ),
    product_row(
        "svd_products",
        svd_products(linalg),
        svd_products(np.linalg),
        of([(3, 2), (1, 3), (2, 2, 2), *EMPTY], True),
    ),
    row(linalg.svdvals, lambda x: np.linalg.svd(x, compute_uv=False), of(RECTANGLES + EMPTY)),
    row(linalg.eigh, np.linalg.eigh, of(SQUARE + EMPTY_SQUARE, "L", "U"), DOUBLE, order=0),
    product_row("eigh_products", eigh_products(linalg), eigh_products(np.linalg), of(SQUARE)),
    row(oars.eigvalsh, np.linalg.eigvalsh, of(SQUARE + EMPTY_SQUARE, "L", "U"), order=0),
    product_row(
        "eigvalsh_of_hermitian",
        lambda x: oars.eigvalsh(x + h(x)),
        lambda x: np.linalg.eigvalsh(x + h(x)),
        of(SQUARE),
    ),
    row(linalg.eig, batched(eig, "(n,n)->(n),(n,n)"), of(SQUARE), DOUBLE, order=0),
    product_row("eig_products", eig_products(linalg), eig_products(np.linalg), of(SQUARE)),
    row(linalg.eigvals, lambda x: np.linalg.eigvals(x.swapaxes(-1, -2)) + 0j, invertible(), LAPACK),
    row(linalg.cov, cov, weighted),
    row(linalg.corrcoef, lambda x, rowvar=True: np.corrcoef(x, rowvar=rowvar), observations),
    row(linalg.multi_dot, np.linalg.multi_dot, chains),
    row(oars.cross, cross, spatial, NUMBERS, slack=1),
    row(oars.vecdot, lambda x, y, axis=-1: (x.conj() * y).sum(axis), spatial, slack=1),
]
