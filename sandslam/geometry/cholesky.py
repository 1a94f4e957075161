"""Small dense systems inside kernels, where LAPACK's call would cost more than the work."""

import math

from sandslam.arrays import Matrix, Vector
from sandslam.jit import kernel


@kernel
def factorise(matrix: Matrix) -> bool:
    """Replace a symmetric matrix's lower triangle by its Cholesky factor, whose diagonal is stored inverted.

    False if the matrix is not positive definite. The upper triangle is never read.
    """
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest * matrix[j, j]
            elif rest > 0.0:
                matrix[i, i] = 1.0 / math.sqrt(rest)
            else:
                return False
    return True


@kernel
def substitute(factor: Matrix, vector: Vector) -> None:
    """Replace a right-hand side by the solution."""
    size = len(vector)
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest * factor[i, i]
    for i in range(size - 1, -1, -1):
        solved = vector[i] = vector[i] * factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * solved
