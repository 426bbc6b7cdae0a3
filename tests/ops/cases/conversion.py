import numpy as np

import oars
from _oars.ops.creation import conversion
from tests.ops.table import ALL, COMPLEX, OpCase, Sample, method, unary


def casting(target):
    def reference(x):
        kept = x if target in COMPLEX else x != 0 if target == "bool" else x.real
        return kept.astype(np.int64) if "int" in target else kept

    order = 2 if target == "complex128" else 0
    cast = lambda x: oars.cast(x, target)  # noqa: E731
    return OpCase(cast, reference, ALL, unary(), lambda _: target, order, name=f"cast_to_{target}")


def to_double(draw):
    return [Sample(draw(2, 3), "complex128")]


CASES = [
    *map(casting, ALL),
    OpCase(oars.cast, lambda x, dtype: x, ALL, to_double, lambda _: "complex128"),
    OpCase(method("astype"), lambda x, dtype: x, ALL, to_double, lambda _: "complex128"),
    OpCase(oars.to_tensor, np.copy, ALL, unary(), order=0),
    OpCase(oars.clone, np.copy, ALL, unary()),
    OpCase(conversion.copy_of, np.copy, ALL, unary()),
    OpCase(method("detach"), np.copy, ALL, unary(), order=0),
]
