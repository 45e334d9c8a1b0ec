"""EASE's closed form (Steck 2019, Eq. 8), from an inverse of the size of the users or of the POIs, whichever are fewer.

RecBole inverts the POIs' Gram matrix as if it were any matrix. The result here is the same: float64 rounded to float32.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_matrix

from recbole_poi.core.errors import UserError

_COLUMNS_AT_ONCE = 128


def ease_weights(visits: csr_matrix, penalty: float) -> np.ndarray:
    """B [POIs, POIs] = -P / diag(P) with a zero diagonal, where P = (X'X + penalty * I)^-1 and X is `visits`."""
    n_users, n_pois = visits.shape
    columns_of_p = (_through_users if n_users < n_pois else _through_pois)(visits.astype(np.float64), penalty)
    weights = np.empty((n_pois, n_pois), np.float32)
    for block in _blocks(n_pois):
        weights[block] = columns_of_p(block).T  # P is symmetric
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def ease_bytes(n_users: int, n_pois: int) -> int:
    """Of B, the inverse, and a few blocks."""
    return 4 * n_pois**2 + 8 * min(n_users, n_pois) ** 2 + 40 * _COLUMNS_AT_ONCE * n_pois


def _through_pois(visits: csr_matrix, penalty: float) -> Callable[[slice], np.ndarray]:
    inverse = _inverse_gram(visits.T.tocsr(), penalty)
    return lambda block: inverse[block].T


def _through_users(visits: csr_matrix, penalty: float) -> Callable[[slice], np.ndarray]:
    """By Woodbury's identity, P = (I - X' (XX' + penalty * I)^-1 X) / penalty."""
    inverse = _inverse_gram(visits, penalty)
    visitors = visits.T.tocsr()

    def columns(block: slice) -> np.ndarray:
        part = visitors @ (visitors[block] @ inverse / -penalty).T
        part[block] += np.eye(part.shape[1]) / penalty
        return part

    return columns


def _inverse_gram(matrix: csr_matrix, penalty: float) -> np.ndarray:
    """(MM' + penalty * I)^-1, by Cholesky's method, in the memory of one such matrix."""
    size = matrix.shape[0]
    transpose = matrix.T.tocsr()
    gram = np.empty((size, size))
    for block in _blocks(size):
        gram[block] = (matrix[block] @ transpose).toarray()
    gram[np.diag_indices(size)] += penalty
    factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise UserError(f"EASE's matrix can't be inverted with a reg_weight of {penalty}. Raise it.")
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T  # only its lower triangle
    for block in _blocks(size):
        inverse[block, block] += np.tril(inverse[block, block], -1).T
        inverse[block, block.stop :] = inverse[block.stop :, block].T
    return inverse


def _blocks(size: int) -> list[slice]:
    return [slice(first, first + _COLUMNS_AT_ONCE) for first in range(0, size, _COLUMNS_AT_ONCE)]
