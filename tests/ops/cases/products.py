import numpy as np

import oars
from tests.ops.table import NUMBERS, OpCase, Sample


def shaped(*calls):
    return lambda draw: [Sample(*[draw(*shape) for shape in call]) for call in calls]


def added_product(input, x, y, beta=1, alpha=1):
    return beta * input + alpha * (x @ y)


def added_products(*stack):
    def samples(draw):
        x, y = draw(*stack, 2, 3), draw(*stack, 3, 2)
        yield Sample(draw(*stack, 2, 2), x, y, 2, 3)
        yield Sample(draw(2), x, y)
        yield Sample(draw(2, 1), x, y, beta=0)
        yield Sample(draw(), draw(*stack, 2, 0), draw(*stack, 0, 3))

    return samples


def tensordots(draw):
    yield Sample(draw(2, 3, 2), draw(3, 2, 1))
    yield Sample(draw(2), draw(3), 0)
    yield Sample(draw(2, 3, 4), draw(4, 2), [[0, -1], [1, 0]])
    yield Sample(draw(), draw(2), 0)
    yield Sample(draw(2, 0), draw(0, 3), 1)


EQUATIONS = [
    ("bij,bkj->bki", (2, 2, 3), (2, 1, 3)),
    ("ij,jk", (2, 3), (3, 2)),
    ("BA", (2, 3)),
    ("ii", (3, 3)),
    ("iji,j->ij", (2, 3, 2), (3,)),
    ("iii->i", (2, 2, 2)),
    ("...i, ...i -> ...", (2, 1, 3), (2, 3)),
    ("i...j,j", (2, 1, 2, 3), (3,)),
    ("ij,jk->ik", (2, 3), (1, 2)),
    ("ij,ij->ij", (1, 3), (2, 1)),
    ("ij,kl->k", (2, 2), (3, 2)),
    ("i,j,ij,->", (2,), (3,), (2, 3), ()),
    ("ab,cd,bc,ad->a", (2, 2), (1, 2), (2, 1), (2, 2)),
    ("ij,jk->ik", (2, 0), (0, 3)),
    ("ij,ij->j", (0, 2), (1, 2)),
    (",", (), ()),
]


def equations(draw):
    return [Sample(text, *[draw(*shape) for shape in shapes]) for text, *shapes in EQUATIONS]


def case(op, reference, samples):
    return OpCase(op, reference, NUMBERS, samples)


CASES = [
    case(oars.mm, np.matmul, shaped([(2, 3), (3, 2)], [(2, 1, 2), (2,)], [(2, 0), (0, 1)])),
    case(oars.bmm, np.matmul, shaped([(2, 1, 3), (2, 3, 2)], [(0, 1, 2), (0, 2, 1)])),
    case(oars.mv, np.matmul, shaped([(2, 3), (3,)], [(2, 0), (0,)])),
    case(
        oars.dot,
        lambda x, y: (x * y).sum(-1, dtype=x.dtype),
        shaped([(3,), (3,)], [(2, 37), (2, 37)], [(0,), (0,)]),
    ),
    case(
        oars.inner, np.inner, shaped([(2, 3), (2, 1, 3)], [(3,), (3,)], [(), (2, 2)], [(0,), (0,)])
    ),
    case(oars.outer, np.outer, shaped([(2,), (3,)], [(2, 2), ()], [(0,), (2,)])),
    case(oars.kron, np.kron, shaped([(2, 2), (1, 3)], [(2,), (2, 2)], [(), ()], [(0, 2), (2,)])),
    case(oars.addmm, added_product, added_products()),
    case(oars.baddbmm, added_product, added_products(2)),
    case(oars.tensordot, np.tensordot, tensordots),
    case(oars.einsum, np.einsum, equations),
]
