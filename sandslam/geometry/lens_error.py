"""What rectification leaves over: a few smooth terms that are added to each measured column, row and disparity.

Each is in pixels at the image's corner. They are Legendre polynomials, which average out over the image, as a
calibration's own errors do.
"""

import numpy as np

from sandslam.arrays import Intrinsics, Matrix, Vector
from sandslam.geometry.reprojection import Triple, triple
from sandslam.jit import helper, kernel

OFFSET, BY_X, BY_Y, BY_X2, BY_X3, BY_XY, RADIAL_3, RADIAL_5, BASELINE = range(TERMS := 9)
"""The first six bend the disparity alone. The last is in pixels at the distance of a calibration target."""
TARGET_BASELINES = 20.0


@helper
def _outward(terms: Vector, x: float, y: float) -> float:
    """The radial terms' shift, over the radius."""
    r2 = x * x + y * y
    return float(terms[RADIAL_3] * (2.5 * r2 - 1.5) + terms[RADIAL_5] * ((7.875 * r2 - 8.75) * r2 + 1.875))


@helper
def correction(intrinsics: Intrinsics, terms: Vector, measured: Triple) -> Triple:
    (fx, _, cx, cy, _), (column, row, disparity) = intrinsics, measured
    unit = 1.0 / np.sqrt(cx * cx + cy * cy + 1.0)
    x, y = min(max((column - cx) * unit, -1.0), 1.0), min(max((row - cy) * unit, -1.0), 1.0)
    right_x, outward = max(x - disparity * unit, -1.0), _outward(terms, x, y)
    along = (
        terms[BY_X] * right_x
        + terms[BY_X2] * (1.5 * right_x**2 - 0.5)
        + terms[BY_X3] * (2.5 * right_x**2 - 1.5) * right_x
    )
    uneven = along + (terms[BY_Y] + terms[BY_XY] * right_x) * y + x * outward - right_x * _outward(terms, right_x, y)
    return x * outward, y * outward, terms[OFFSET] + terms[BASELINE] * disparity * TARGET_BASELINES / fx + uneven


@kernel
def corrections(intrinsics: Intrinsics, terms: Vector, measured: Matrix) -> Matrix:
    """What to add to (N, 3) measurements or, with no disparity, to (N, 2)."""
    added = np.empty_like(measured)
    for n in range(len(measured)):
        given = triple(measured, n) if measured.shape[1] == 3 else (measured[n, 0], measured[n, 1], 0.0)
        added[n, 0], added[n, 1], deeper = correction(intrinsics, terms, given)
        if measured.shape[1] == 3:
            added[n, 2] = deeper
    return added


def corrected(intrinsics: Intrinsics, terms: Vector, measured: Matrix) -> Matrix:
    return measured + corrections(intrinsics, terms, measured)
