"""The reprojection error, its derivatives and its loss: shared by the pose solver and bundle adjustment.

Points are homogeneous (x, y, z, w), so those near infinity need no special case. A pose moves by a step
(translation, rotation) in its camera's frame.
"""

import math
from typing import TypeAlias

from sandslam.arrays import Intrinsics, Matrices, Matrix, Vector
from sandslam.jit import helper, kernel

Triple: TypeAlias = tuple[float, float, float]
Quad: TypeAlias = tuple[float, float, float, float]

BEHIND_CAMERA = 1e3
"""The whitened error of a point that is not in front of its camera."""


@helper
def to_camera(camera_from_world: Matrix, point: Quad) -> Quad:
    m, (x, y, z, w) = camera_from_world, point
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3] * w,
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3] * w,
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] * w,
        w,
    )


@helper
def residual(intrinsics: Intrinsics, point: Quad, measured: Triple, weights: Quad) -> Triple:
    """Predicted minus measured (column, row, disparity), whitened, for a point in the camera's frame."""
    (fx, fy, cx, cy, fx_baseline), (x, y, z, w) = intrinsics, point
    if z <= 0.0:
        return BEHIND_CAMERA, 0.0, 0.0
    across, down = fx * x / z + cx - measured[0], fy * y / z + cy - measured[1]
    return weights[0] * across + weights[1] * down, weights[2] * down, weights[3] * (fx_baseline * w / z - measured[2])


@helper
def by_point(intrinsics: Intrinsics, point: Quad, weights: Quad) -> tuple[Quad, Quad, Quad]:
    """The derivative of each row of `residual` by the point."""
    (fx, fy, _, _, fx_baseline), (x, y, z, w) = intrinsics, point
    nearness = 1.0 / z if z > 0.0 else 0.0
    a, b, c = weights[0] * fx * nearness, weights[1] * fy * nearness, weights[2] * fy * nearness
    d = weights[3] * fx_baseline * nearness
    return (a, b, -(a * x + b * y) * nearness, 0.0), (0.0, c, -c * y * nearness, 0.0), (0.0, 0.0, -d * w * nearness, d)


@helper
def by_pose(row: Quad, point: Quad) -> tuple[float, float, float, float, float, float]:
    """The derivative of one row of `residual` by a step of the pose, from its derivative by the point."""
    (a, b, c, _), (x, y, z, w) = row, point
    return a * w, b * w, c * w, y * c - z * b, z * a - x * c, x * b - y * a


@helper
def squared(error: Triple) -> float:
    return error[0] * error[0] + error[1] * error[1] + error[2] * error[2]


@helper
def cauchy_cost(squared_error: float, scale: float) -> float:
    return scale * scale * math.log(1.0 + squared_error / (scale * scale))


@helper
def cauchy_weight(squared_error: float, scale: float) -> float:
    return 1.0 / (1.0 + squared_error / (scale * scale))


@helper
def triple(rows: Matrix, i: int) -> Triple:
    return rows[i, 0], rows[i, 1], rows[i, 2]


@helper
def quad(rows: Matrix, i: int) -> Quad:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3]


@kernel
def apply_step(camera_from_world: Matrix, step: Vector) -> None:
    """Move a pose in place. The rotation is Cayley's, which equals the exponential to second order."""
    a, b, c = step[3], step[4], step[5]
    gain = 1.0 / (1.0 + (a * a + b * b + c * c) / 4.0)
    for column in range(4):
        x, y, z = camera_from_world[0, column], camera_from_world[1, column], camera_from_world[2, column]
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        camera_from_world[0, column] = x + gain * (u + (b * w - c * v) / 2.0)
        camera_from_world[1, column] = y + gain * (v + (c * u - a * w) / 2.0)
        camera_from_world[2, column] = z + gain * (w + (a * v - b * u) / 2.0)
    for row in range(3):
        camera_from_world[row, 3] += step[row]


@kernel
def stepped(camera_from_world: Matrices, steps: Matrix) -> Matrices:
    """(K, 4, 4) poses, each moved by its row of (K, 6) steps."""
    poses = camera_from_world.copy()
    for k in range(len(poses)):
        apply_step(poses[k], steps[k])
    return poses
