import numpy as np

import oars
from _oars.ops.shaping.diagonals import fill_diagonal
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, NUMBERS, OpCase, Sample, method, same_dtype

DIAGONALS = ((3, 3),), ((2, 4), 1), ((3, 2, 2), -1, 2, 0), ((2, 3), 5), ((2, 3), -4), ((0, 2),)
TRIANGLES = calls(((3, 3),), ((2, 2, 3), 1), ((3, 2), -1), ((2, 2), 2**40), ((0, 3),))


def diagonal_scatter(x, y, *where):
    places = np.diagonal(np.arange(x.size).reshape(x.shape), *where)
    result = x.flatten()
    result[places] = y
    return result.reshape(x.shape)


def new_diagonals(draw):
    for shape, *where in DIAGONALS:
        yield Sample(draw(*shape), draw(*np.zeros(shape).diagonal(*where).shape), *where)


def filled_diagonal(x, value, wrap=False):
    x = x.copy()
    np.fill_diagonal(x, value, wrap)
    return x


def fillings(draw):
    yield from (Sample(draw(*shape), 1) for shape in [(2, 3), (4, 2), (2, 2, 2), (0, 2)])
    yield Sample(draw(5, 2), 1, wrap=True)


def diag_embed(x, offset=0, dim1=-2, dim2=-1):
    side = x.shape[-1] + abs(offset)
    matrices = np.zeros((*x.shape[:-1], side, side), x.dtype)
    for index in np.ndindex(x.shape[:-1]):
        matrices[index] = np.diag(x[index], offset)
    return np.moveaxis(matrices, [-2, -1], [dim1, dim2])


def diag(x, offset=0, padding=0):
    ones = np.diag(np.ones(x.shape), offset)
    return np.where(ones, np.diag(x, offset), x.dtype.type(padding))


def triangle_indices(op, reference):
    sizes = (3, 3, 0), (2, 4, 1), (4, 2, -1), (0, 2, 0)
    return OpCase(
        op,
        lambda row, col, offset, dtype: np.array(reference(row, offset, col)),
        ("int32", "int64"),
        lambda draw: [Sample(*each, draw.dtype) for each in sizes],
        same_dtype,
        order=0,
    )


CASES = [
    OpCase(oars.diagonal, np.diagonal, ALL, calls(*DIAGONALS)),
    OpCase(oars.trace, np.trace, NUMBERS, calls(*DIAGONALS), same_dtype),
    OpCase(oars.diagonal_scatter, diagonal_scatter, ALL, new_diagonals),
    OpCase(method("fill_diagonal_tensor"), diagonal_scatter, ALL, new_diagonals),
    OpCase(fill_diagonal, filled_diagonal, ALL, fillings),
    OpCase(oars.diag_embed, diag_embed, ALL, calls(((2, 2),), ((2, 3), -1, 2, 0), ((0,), 1))),
    OpCase(oars.diag, diag, ALL, calls(((3,),), ((2,), -1, 1), ((2, 3), 1), ((0,),))),
    OpCase(oars.diagflat, np.diagflat, ALL, calls(((2, 2), 1), ((),), ((0, 2),))),
    OpCase(oars.tril, lambda x, k=0: np.tril(x, min(k, 9)), ALL, TRIANGLES),
    OpCase(oars.triu, lambda x, k=0: np.triu(x, min(k, 9)), ALL, TRIANGLES),
    triangle_indices(oars.tril_indices, np.tril_indices),
    triangle_indices(oars.triu_indices, np.triu_indices),
]
