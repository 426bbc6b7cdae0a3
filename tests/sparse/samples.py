"""Sparse tensors in each form, and a check of a function against its dense twin."""

import numpy as np

import oars
from oars import sparse

FORMS = ["coo", "repeats", "hybrid", "csr", "empty"]


def draw(form, *shape, seed=0):
    """A leaf with about half of its elements stored."""
    rng = np.random.default_rng(seed)
    axes = len(shape) - (form == "hybrid")
    indices = np.argwhere(rng.random(shape[:axes]) < (0 if form == "empty" else 0.5))
    indices = rng.permutation(np.concatenate([indices, indices[: 3 * (form == "repeats")]]))
    values = rng.uniform(-0.45, 0.45, (len(indices), *shape[axes:]))
    x = sparse.sparse_coo_tensor(indices.T, values, shape, stop_gradient=False)
    return x.to_sparse_csr() if form == "csr" else x


def normal(*shape, seed=1):
    return oars.to_tensor(np.random.default_rng(seed).normal(size=shape), stop_gradient=False)


def densified(x):
    return x.to_dense() if x.is_sparse() else x


def stored(x):
    """Where `x` has elements, as ones."""
    return (densified(x).detach() != 0).astype("float64")


def check(function, twin, *inputs):
    """Values, and gradients of two orders wherever the inputs have elements. Gives the result."""
    twins = [oars.to_tensor(densified(x).numpy(), stop_gradient=False) for x in inputs]
    result, masks, found = function(*inputs), [stored(x) for x in inputs], []
    for y, sources in (densified(result), inputs), (twin(*twins), twins):
        found.append([y])
        for _ in range(2):
            loss = (y * y * normal(*y.shape).detach()).sum()
            grads = oars.grad(loss, sources, create_graph=True)
            found[-1] += [densified(g) * mask for g, mask in zip(grads, masks)]
            y = found[-1][-1]
    for got, wanted in zip(*found):
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), 1e-9, 1e-12, strict=True)
    return result
