"""Weighted least squares for many rows at once, each with a few observed entries: one half of a WRMF sweep.

A row with entries j solves (S + sum (c_j - 1) y_j y_j') x = sum c_j y_j, where S is the same for all rows. With
S = LL' and z = L^-1 y, that is (I + sum (c_j - 1) z_j z_j') w = sum c_j z_j, and x = L'^-1 w. This system is so near to
the identity that conjugate gradients solve it in about five steps, each of which reads only the row's own entries.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from numba.extending import register_jitable
from scipy.sparse import csr_array
from torch import Tensor

from recbole_poi.core.compiling import Loop
from recbole_poi.models.layers.products import linear

_TOLERANCE = np.float32(1e-5)  # of the error in w, as a share of its length
_MOST_STEPS = 1000  # for a row; exact arithmetic would need no more than the width
_ENTRIES_PER_THREAD = 10_000  # fewer aren't worth starting one

_vectorised = register_jitable(fastmath={"reassoc", "contract"}, error_model="numpy")


class LeastSquares:
    """Solves rows against the other side's factors `fixed` [columns, d], on the CPU. `shared` is S [d, d].

    The dense products are torch's, since numpy's idle threads would spin on the cores that the loop needs.
    """

    def __init__(self, fixed: Tensor, shared: Tensor) -> None:
        lower = torch.linalg.cholesky(shared.cpu().double())
        identity = torch.eye(len(lower), dtype=lower.dtype)
        self._whitening = torch.linalg.solve_triangular(lower, identity, upper=False).float()  # L^-1
        self._whitened = linear(fixed.cpu(), self._whitening).numpy()  # z

    def solve(self, confidence: csr_array) -> tuple[Tensor, float]:
        """The rows' factors [rows, d], and the sum over the entries of c times the prediction x . y."""
        starts = confidence.indptr.astype(np.int64)
        entries = (confidence.indices.astype(np.int32, copy=False), confidence.data.astype(np.float32, copy=False))
        solutions = torch.empty(len(starts) - 1, len(self._whitening))
        explained = np.zeros(len(solutions))
        solve_share = partial(_solve_rows, self._whitened, starts, *entries, solutions.numpy(), explained)
        threads = min(torch.get_num_threads(), confidence.nnz // _ENTRIES_PER_THREAD)
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(solve_share, range(threads), [threads] * threads))
        else:
            solve_share(0, 1)
        return linear(solutions, self._whitening.T), explained.sum()


@Loop
def _solve_rows(
    whitened: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    confidence: np.ndarray,
    solutions: np.ndarray,
    explained: np.ndarray,
    first: int,
    stride: int,
) -> None:
    """Fills in every `stride`th row of `solutions` and `explained`."""
    scratch = np.empty((4, whitened.shape[1]), np.float32)
    for row in range(first, len(solutions), stride):
        own = slice(starts[row], starts[row + 1])
        explained[row] = _conjugate_gradients(whitened, columns[own], confidence[own], solutions[row], scratch)


@_vectorised
def _conjugate_gradients(
    whitened: np.ndarray, columns: np.ndarray, confidence: np.ndarray, solution: np.ndarray, scratch: np.ndarray
) -> np.float32:
    """Makes `solution` w, and gives its product with the right-hand side."""
    right_side, residual, direction, image = scratch[0], scratch[1], scratch[2], scratch[3]
    width = len(solution)
    solution[:] = 0
    right_side[:] = 0
    for entry, column in enumerate(columns):
        for k in range(width):
            right_side[k] += confidence[entry] * whitened[column, k]
    for k in range(width):
        residual[k] = direction[k] = right_side[k]
    squared_residual = _dot(residual, residual)
    for _ in range(_MOST_STEPS):
        # No eigenvalue is under 1, so the error is no longer than the residual.
        if squared_residual <= _TOLERANCE * _TOLERANCE * _dot(solution, solution):
            break
        _multiply(whitened, columns, confidence, direction, image)
        step = squared_residual / _dot(direction, image)
        for k in range(width):
            solution[k] += step * direction[k]
            residual[k] -= step * image[k]
        before = squared_residual
        squared_residual = _dot(residual, residual)
        for k in range(width):
            direction[k] = residual[k] + squared_residual / before * direction[k]
    return _dot(solution, right_side)


@_vectorised
def _multiply(
    whitened: np.ndarray, columns: np.ndarray, confidence: np.ndarray, vector: np.ndarray, image: np.ndarray
) -> None:
    """image = (I + sum (c - 1) z z') vector"""
    width = len(vector)
    one = np.float32(1)
    for k in range(width):
        image[k] = vector[k]
    # Four entries at a time share their reading of both vectors, which saves a quarter of the time.
    in_fours = len(columns) - len(columns) % 4
    for entry in range(0, in_fours, 4):
        a, b, c, d = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
        of_a = of_b = of_c = of_d = np.float32(0)
        for k in range(width):
            of_a += whitened[a, k] * vector[k]
            of_b += whitened[b, k] * vector[k]
            of_c += whitened[c, k] * vector[k]
            of_d += whitened[d, k] * vector[k]
        of_a *= confidence[entry] - one
        of_b *= confidence[entry + 1] - one
        of_c *= confidence[entry + 2] - one
        of_d *= confidence[entry + 3] - one
        for k in range(width):
            image[k] += of_a * whitened[a, k] + of_b * whitened[b, k] + of_c * whitened[c, k] + of_d * whitened[d, k]
    for entry in range(in_fours, len(columns)):
        a = columns[entry]
        of_a = (confidence[entry] - one) * _dot(whitened[a], vector)
        for k in range(width):
            image[k] += of_a * whitened[a, k]


@_vectorised
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total
