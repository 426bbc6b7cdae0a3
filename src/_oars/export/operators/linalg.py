"""Operators of linear algebra, and Fourier transforms."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, is_before, operator, row
from _oars.ops.linalg import decompositions, matrix_functions, solvers
from _oars.ops.linalg.vector_products import multi_dot
from _oars.ops.spectral import fft
from _oars.ops.spectral.stft import stft

row("matmul/matmul_v2", ops.matmul, "x y ; transpose_x=trans_x transpose_y=trans_y")
row("bmm", ops.matmul, "x y")
row("mv", ops.mv, "x vec")
row("addmm", ops.addmm, "input x y ; beta alpha")
row("baddbmm", ops.baddbmm, "input x y ; beta alpha")
row("einsum", lambda operands, equation: ops.einsum(equation, *operands), "*operands ; equation")
row("kron", ops.kron, "x y")
row("cross", ops.cross, "x y ; axis=dim")
row("multi_dot", multi_dot, "*x")


@operator("dot", "x y ; paddle_version")
def dot(x: Tensor, y: Tensor, paddle_version: int | None = None) -> Tensor:
    keeps_axis = paddle_version and is_before(paddle_version, 2_005_000)
    return ops.dot(x, y).unsqueeze(-1) if keeps_axis else ops.dot(x, y)


@operator("legacy_matmul/matmul", "x y ; transpose_X=transpose_x transpose_Y=transpose_y alpha")
def scaled_matmul(
    x: Tensor, y: Tensor, transpose_X: bool = False, transpose_Y: bool = False, alpha: float = 1
) -> Tensor:
    product = ops.matmul(x, y, transpose_X, transpose_Y)
    return product if alpha == 1 else product * alpha


ignore("/matmul", "head_number=1")


@operator("matmul_with_flatten/mul", "x y ; x_num_col_dims y_num_col_dims")
def flat_matmul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Tensor:
    product = x.flatten(x_num_col_dims) @ y.flatten(y_num_col_dims).flatten(0, -2)
    return product.reshape([*x.dims[:x_num_col_dims], *y.dims[y_num_col_dims:]])


row("inverse", solvers.inverse, "x=Input > Output")
row("solve", solvers.solve, "x y")
row("triangular_solve", solvers.triangular_solve, "x y ; upper transpose unitriangular")
row("cholesky_solve", solvers.cholesky_solve, "x y ; upper")
row("lu_solve/", solvers.lu_solve, "b lu pivots ; trans")
row("lstsq", solvers.lstsq, "x y $rcond ; driver > Solution Residuals Rank SingularValues")
row("matrix_rank_atol_rtol/", solvers.matrix_rank, "x atol rtol ; hermitian")
row("det/determinant", matrix_functions.det, "x=Input")
row("slogdet/slogdeterminant", matrix_functions.slogdet, "x=Input")
row("slogdet_v2/", lambda x: matrix_functions.slogdet(x).unbind(), "x > Sign Logdet")
row("matrix_power", matrix_functions.matrix_power, "x ; n")
row("cholesky", decompositions.cholesky, "x ; upper")
row("svd", decompositions.svd, "x ; full_matrices > U S VH")
row("svdvals", decompositions.svdvals)
row("eig", decompositions.eig, "x > Eigenvalues Eigenvectors")
row("eigvals", decompositions.eigvals)
row("eigh", decompositions.eigh, "x ; UPLO > Eigenvalues Eigenvectors")
row("eigvalsh", decompositions.eigvalsh, "x ; UPLO=uplo > Eigenvalues")
row(
    "lu",
    lambda x, pivot=True: decompositions.lu(x, pivot, True),
    "x ; pivot=pivots > Out Pivots Infos",
)
row("lu_unpack", decompositions.lu_unpack, "x y=Pivots > Pmat L U")
ignore("lu_unpack", "unpack_ludata unpack_pivots")


@operator("qr", "x ; mode > Q R")
def qr(x: Tensor, mode: str = "reduced") -> Sequence[Tensor]:
    return decompositions.qr(x, "reduced" if mode == "r" else mode)


@operator(
    "matrix_rank matrix_rank_tol/", "x tol=TolTensor ; use_default_tol hermitian paddle_version"
)
def matrix_rank(
    x: Tensor,
    tol: Any = None,
    use_default_tol: bool = True,
    hermitian: bool = False,
    paddle_version: int | None = None,
) -> Tensor:
    rank = solvers.matrix_rank(x, None if use_default_tol else tol, hermitian)
    return rank.astype("int32") if is_before(paddle_version, 3_000_000) else rank


@operator("fft_c2c", "x ; axes normalization forward")
def complex_fft(x: Tensor, axes: Sequence[int], normalization: str, forward: bool) -> Tensor:
    return (fft.fftn if forward else fft.ifftn)(x, None, axes, normalization)


@operator("fft_r2c", "x ; axes normalization forward onesided")
def real_fft(
    x: Tensor, axes: Sequence[int], normalization: str, forward: bool, onesided: bool
) -> Tensor:
    if not onesided:
        return complex_fft(x, axes, normalization, forward)
    return (fft.rfftn if forward else fft.ihfftn)(x, None, axes, normalization)


@operator("fft_c2r", "x ; axes normalization forward last_dim_size")
def fft_to_real(
    x: Tensor, axes: Sequence[int], normalization: str, forward: bool, last_dim_size: int = 0
) -> Tensor:
    sizes = [*(x.dims[axis] for axis in axes[:-1]), last_dim_size] if last_dim_size > 0 else None
    return (fft.hfftn if forward else fft.irfftn)(x, sizes, axes, normalization)


@operator("stft", "x window ; n_fft hop_length normalized onesided")
def short_time_fft(x: Tensor, window: Tensor, **options: Any) -> Tensor:
    return stft(x, window=window, center=False, **options)


@operator("frame", "x ; frame_length hop_length axis")
def frame(x: Tensor, frame_length: int, hop_length: int, axis: int = -1) -> Tensor:
    frames = ops.unfold(x, axis, frame_length, hop_length)
    return frames.moveaxis(-1, 1 if axis == 0 else -2)


@operator("overlap_add", "x ; hop_length axis")
def overlap_add(x: Tensor, hop_length: int, axis: int = -1) -> Tensor:
    frames = x if axis == 0 else x.moveaxis([-1, -2], [0, 1])
    count, length, *others = frames.dims
    places = ops.arange(count).unsqueeze(1) * hop_length + ops.arange(length)
    blank = ops.zeros([(count - 1) * hop_length + length, *others], x.dtype)
    return ops.index_add(blank, places.flatten(), 0, frames.flatten(0, 1)).moveaxis(0, axis)
