"""Correlated normal vectors, and a distribution over their correlation matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    checked,
    common_dims,
    expanded,
    expect,
    in_double,
    in_dtype,
    real_parameters,
    rounded,
)
from _oars.distributions.base import Distribution
from _oars.distributions.random_gamma import log_standard_gamma
from _oars.distributions.special import LOG_TAU, log_pochhammer, xlogy
from _oars.engine.core.dim import surely
from _oars.engine.core.tensor import Tensor
from _oars.ops.linalg.solvers import triangular_solve


def _diagonal(x: Tensor) -> Tensor:
    return x.diagonal(0, -2, -1)


def _inverse(lower: Tensor) -> Tensor:
    return triangular_solve(lower, ops.eye(lower.dims[-1], dtype=lower.dtype), upper=False)


def _times(matrix: Tensor, vectors: Tensor) -> Tensor:
    """The vectors are rows, so that those which share a matrix make one product."""
    return ops.matmul(vectors.unsqueeze(-2), matrix, transpose_y=True).squeeze(-2)


class MultivariateNormal(Distribution):
    """A Gaussian over vectors. Give its spread by exactly one of the three matrices.

    Args:
        loc: The mean, of shape `[..., n]`.
        covariance_matrix: Positive definite, of shape `[..., n, n]`.
        precision_matrix: The inverse of the covariance.
        scale_tril: The covariance's Cholesky factor. Only its lower triangle is read.

    >>> factor = oars.to_tensor([[1.0, 0.0], [3.0, 4.0]])
    >>> oars.distribution.MultivariateNormal(oars.zeros([2]), scale_tril=factor).variance.tolist()
    [1.0, 25.0]
    """

    def __init__(
        self,
        loc: Real,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        caller, forms = "MultivariateNormal", (covariance_matrix, precision_matrix, scale_tril)
        given = [each for each in forms if each is not None]
        if len(given) != 1:
            raise ValueError(
                f"{caller}: give exactly one of covariance_matrix, precision_matrix and scale_tril"
            )
        loc, matrix = real_parameters(caller, loc, *given)
        if matrix.ndim < 2 or surely(matrix.dims[-1] != matrix.dims[-2]):
            raise ValueError(f"{caller}: the matrix must be square, got shape {list(matrix.dims)}")
        *batch, size = common_dims(caller, loc.dims, matrix.dims[:-1])
        self.loc, self.dtype = expanded(loc, [*batch, size]), loc.dtype.label
        self.covariance_matrix, self.precision_matrix, self.scale_tril = (
            None if each is None else expanded(matrix, [*batch, size, size]) for each in forms
        )
        if scale_tril is not None:
            self._factor = matrix.tril()
        elif covariance_matrix is not None:
            self._factor = ops.cholesky(matrix)
        else:  # reversing the variables turns the upper factor of the inverse into a lower one
            self._factor = _inverse(ops.cholesky(matrix.flip([-2, -1])).flip([-2, -1]).mT)
        super().__init__(batch, [size])

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return expanded(ops.square(self._factor).sum(-1), self.loc.dims)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.loc + _times(self._factor, ops.randn(self._extend_shape(shape), self.dtype))

    def entropy(self) -> Tensor:
        return expanded(self._log_width(LOG_TAU + 1), self._batch_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        score = _times(_inverse(self._factor), in_dtype(value, self.loc.dtype) - self.loc)
        return ops.square(score).sum(-1) * -0.5 - self._log_width(LOG_TAU)

    def kl_divergence(self, other: MultivariateNormal) -> Tensor:
        sizes = self.loc.dims[-1], expect(other, MultivariateNormal).loc.dims[-1]
        if surely(sizes[0] != sizes[1]):
            raise ValueError(f"the events have sizes {sizes}")
        whitening = _inverse(other._factor)
        spread = ops.square(whitening @ self._factor).sum([-2, -1])
        gap = ops.square(_times(whitening, self.loc - other.loc)).sum(-1)
        return (spread + gap) / 2 + other._log_width(0) - self._log_width(1)

    def _log_width(self, constant: float) -> Tensor:
        """Half the covariance's log determinant, and half of `constant` for each variable."""
        return (ops.log(abs(_diagonal(self._factor))) + constant / 2).sum(-1)


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices, after Lewandowski, Kurowicka and Joe.

    Args:
        dim: The number of variables, from 2.
        concentration: The density of a correlation matrix is in proportion to its determinant to
            the power of this less 1. So 1 is uniform, and more favours weak correlations.
        sample_method: "onion" or "cvine". They name one distribution, and are drawn alike.

    >>> oars.distribution.LKJCholesky(3).sample()[0].tolist()
    [1.0, 0.0, 0.0]
    """

    def __init__(
        self, dim: int = 2, concentration: Real = 1.0, sample_method: str = "onion"
    ) -> None:
        caller = "LKJCholesky"
        if expect(dim, int, f"{caller}: dim") < 2:
            raise ValueError(f"{caller}: dim must be at least 2, got {dim}")
        if sample_method not in ("onion", "cvine"):
            raise ValueError(
                f"{caller}: sample_method must be 'onion' or 'cvine', got {sample_method!r}"
            )
        (given,) = real_parameters(caller, concentration)
        self.concentration = checked(caller, given, given > 0, "concentration must be positive")
        self.dim, self.sample_method, self.dtype = dim, sample_method, given.dtype.label
        super().__init__(given.dims, (dim, dim))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return super().sample(sample_shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Bartlett's factor of a Wishart matrix, with its rows scaled to length 1."""
        dims = self._extend_shape(shape)
        diagonal = ops.exp((log_standard_gamma(self._row_shapes(), dims[:-1]) + math.log(2)) / 2)
        diagonal = diagonal.clip(min=ops.finfo(self.concentration.dtype).tiny * self.dim)
        rows = ops.randn(dims, "float64").tril(-1) + ops.diag_embed(diagonal)
        return rounded(rows / ops.square(rows).sum(-1, keepdim=True).sqrt(), self.concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        shapes, (diagonal,) = self._row_shapes()[..., 1:], in_double(_diagonal(value)[..., 1:])
        halves = ops.arange(1, self.dim, dtype="float64") / 2
        constants = log_pochhammer(shapes, halves) - halves * math.log(math.pi)
        rows = xlogy(2 * shapes - 2, diagonal) + constants
        return rounded(rows.sum(-1), value, self.concentration)

    def _row_shapes(self) -> Tensor:
        """The gamma concentration of each row's diagonal element, before the row is scaled."""
        later_rows = ops.arange(self.dim - 1, -1, -1, dtype="float64")
        return in_double(self.concentration)[0].unsqueeze(-1) + later_rows / 2
