"""Solving for a Gauss-Newton step: eliminate the points one by one, solve for the poses, and substitute back."""

import numpy as np

from sandslam.arrays import Indices, Matrices, Matrix, Pixels, Vector
from sandslam.geometry.cholesky import factorise, substitute
from sandslam.jit import helper, kernel

MOST_DENSE = 40
"""With more free cameras than this, most pairs share no point, and a sparse solver is faster."""


def solve_step(
    errors: Matrix, by_poses: Matrices, by_points: Matrices, slots: Indices, starts: Indices, free: int, damping: float
) -> tuple[Vector, Matrix]:
    """(6 `free`,) and (P, 3) steps, or zeros if there are none.

    `slots` numbers each observation's camera among the free ones, or is -1. Point i owns the observations
    from `starts[i]` to `starts[i + 1]`, in the order of their cameras.
    """
    pairs, blocks, pose_steps, factors, point_steps = _reduce(errors, by_poses, by_points, slots, starts, free, damping)
    if not (_solve_dense if free <= MOST_DENSE else _solve_sparse)(pairs, blocks, pose_steps):
        return np.zeros_like(pose_steps), np.zeros_like(point_steps)
    _substitute_back(by_poses, by_points, slots, starts, pose_steps, factors, point_steps)
    return pose_steps, point_steps


def _solve_sparse(pairs: Pixels, blocks: Matrices, vector: Vector) -> bool:
    from scipy import sparse

    rows, columns = (6 * pairs[:, axis, None, None] + np.indices((6, 6))[axis] for axis in (0, 1))
    lower = sparse.tril(sparse.coo_array((blocks.ravel(), (rows.ravel(), columns.ravel())), shape=(len(vector),) * 2))
    matrix = (lower + sparse.tril(lower, -1).T).tocsc()
    try:
        factor = sparse.linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    except RuntimeError:
        return False
    vector[:] = factor.solve(vector)
    return bool(np.isfinite(vector).all())


@kernel
def _solve_dense(pairs: Pixels, blocks: Matrices, vector: Vector) -> bool:
    matrix = np.zeros((len(vector), len(vector)))
    for n in range(len(pairs)):
        for a in range(6):
            for b in range(6):
                matrix[6 * pairs[n, 0] + a, 6 * pairs[n, 1] + b] = blocks[n, a, b]
    if not factorise(matrix):
        return False
    substitute(matrix, vector)
    return True


@helper
def _dot3(a: Matrices, m: int, i: int, b: Matrices, n: int, j: int) -> float:
    """Column i of a[m] times column j of b[n]."""
    return float(a[m, 0, i] * b[n, 0, j] + a[m, 1, i] * b[n, 1, j] + a[m, 2, i] * b[n, 2, j])


@helper
def _solve_lower(factor: Matrix, x: float, y: float, z: float) -> tuple[float, float, float]:
    x = x * factor[0, 0]
    y = (y - factor[1, 0] * x) * factor[1, 1]
    return x, y, (z - factor[2, 0] * x - factor[2, 1] * y) * factor[2, 2]


@helper
def _number_blocks(slots: Indices, starts: Indices, free: int) -> tuple[Pixels, Pixels]:
    """The lower triangle's pairs of cameras that share a point, and a table from pair to row. The diagonal is first."""
    table, count = np.zeros((free, free), np.int32), free
    for i in range(len(starts) - 1):
        for n in range(starts[i], starts[i + 1]):
            for m in range(starts[i], starts[i + 1]):
                if 0 <= slots[m] < slots[n] and table[slots[n], slots[m]] == 0:
                    table[slots[n], slots[m]] = count
                    count += 1
    pairs = np.empty((count, 2), np.int64)
    for row in range(free):
        table[row, row] = row
        for column in range(row + 1):
            if column == row or table[row, column]:
                pairs[table[row, column], 0], pairs[table[row, column], 1] = row, column
    return pairs, table


@kernel
def _reduce(
    errors: Matrix, by_poses: Matrices, by_points: Matrices, slots: Indices, starts: Indices, free: int, damping: float
) -> tuple[Pixels, Matrices, Vector, Matrices, Matrix]:
    """The poses' system as 6x6 blocks with its right-hand side; and each point's Cholesky factor with its own."""
    count, longest = len(starts) - 1, 0
    for i in range(count):
        longest = max(longest, starts[i + 1] - starts[i])
    pairs, table = _number_blocks(slots, starts, free)
    error_columns = errors.reshape(-1, 3, 1)
    blocks, pose_steps, diagonal = np.zeros((len(pairs), 6, 6)), np.zeros(6 * free), np.zeros(6 * free)
    factors, point_steps, couplings = np.zeros((count, 3, 3)), np.zeros((count, 3)), np.empty((longest, 3, 6))

    for i in range(count):
        factor, first, end = factors[i], starts[i], starts[i + 1]
        for n in range(first, end):
            for a in range(3):
                point_steps[i, a] -= _dot3(by_points, n, a, error_columns, n, 0)
                for b in range(3):
                    factor[a, b] += _dot3(by_points, n, a, by_points, n, b)
        for a in range(3):
            factor[a, a] = factor[a, a] * (1.0 + damping) + 1e-9
        factorise(factor)
        pull = _solve_lower(factor, point_steps[i, 0], point_steps[i, 1], point_steps[i, 2])

        for n in range(first, end):
            slot = slots[n]
            if slot < 0:
                continue
            for a in range(6):
                x, y, z = _solve_lower(
                    factor,
                    _dot3(by_points, n, 0, by_poses, n, a),
                    _dot3(by_points, n, 1, by_poses, n, a),
                    _dot3(by_points, n, 2, by_poses, n, a),
                )
                couplings[n - first, 0, a], couplings[n - first, 1, a], couplings[n - first, 2, a] = x, y, z
                gradient = _dot3(by_poses, n, a, error_columns, n, 0)
                pose_steps[6 * slot + a] -= gradient + x * pull[0] + y * pull[1] + z * pull[2]
                diagonal[6 * slot + a] += _dot3(by_poses, n, a, by_poses, n, a)
                for b in range(6):
                    blocks[slot, a, b] += _dot3(by_poses, n, a, by_poses, n, b)
        for n in range(first, end):
            for m in range(first, end):
                if 0 <= slots[m] <= slots[n]:
                    block = blocks[table[slots[n], slots[m]]]
                    for a in range(6):
                        for b in range(6):
                            block[a, b] -= _dot3(couplings, n - first, a, couplings, m - first, b)

    for a in range(6 * free):
        blocks[a // 6, a % 6, a % 6] += damping * diagonal[a] + 1e-9
    return pairs, blocks, pose_steps, factors, point_steps


@kernel
def _substitute_back(
    by_poses: Matrices,
    by_points: Matrices,
    slots: Indices,
    starts: Indices,
    pose_steps: Vector,
    factors: Matrices,
    point_steps: Matrix,
) -> None:
    for i in range(len(factors)):
        for n in range(starts[i], starts[i + 1]):
            if slots[n] >= 0:
                for r in range(3):
                    change = 0.0
                    for a in range(6):
                        change += by_poses[n, r, a] * pose_steps[6 * slots[n] + a]
                    for a in range(3):
                        point_steps[i, a] -= by_points[n, r, a] * change
        substitute(factors[i], point_steps[i])
