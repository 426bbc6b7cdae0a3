"""The members that a sparse tensor takes from the functions."""

from _oars.sparse import binary, conversion, gradients, products, unary
from _oars.sparse.tensor import SparseTensor, as_sparse

_MEMBERS = {
    "_seeded": gradients.seeded,  # for `autograd`, which lies below this package
    "_as_gradient": gradients.as_gradient,
    "grad": gradients.grad,
    "grad_": gradients.grad,
    "register_hook": gradients.register_hook,
    "to_dense": conversion.to_dense,
    "coalesce": conversion.coalesce,
    "__neg__": unary.neg,
    "__abs__": unary.abs,
    # No bias, since an operator must give what it would for the dense tensors.
    "__add__": lambda x, y: binary.add(x, as_sparse(y, "what is added to a sparse tensor")),
    "__sub__": lambda x, y: binary.subtract(x, as_sparse(y, "what is taken from a sparse tensor")),
    "__mul__": binary.multiply,
    "__rmul__": binary.multiply,
    "__truediv__": binary.divide,
    "__matmul__": products.matmul,
    "__rmatmul__": lambda y, x: products.matmul(x, y),
}

for _name, _member in _MEMBERS.items():
    setattr(SparseTensor, _name, _member)
