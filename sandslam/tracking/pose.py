"""The camera's pose from points and where they were seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from sandslam.arrays import Intrinsics, Matrix, Vector
from sandslam.geometry import se3
from sandslam.geometry.camera import StereoCamera
from sandslam.geometry.cholesky import factorise, substitute
from sandslam.geometry.reprojection import (
    apply_step,
    by_point,
    by_pose,
    cauchy_weight,
    residual,
    squared,
    to_camera,
    triple,
)
from sandslam.jit import kernel

RANSAC_ROUNDS = 300


@dataclass(frozen=True)
class PoseFit:
    camera_from_world: Matrix
    errors: Vector
    """(N,) in standard deviations"""
    information: Matrix
    """(6, 6) of a step (translation, rotation) in the camera's frame"""


def fit_pose(
    camera: StereoCamera, guess: Matrix, points: Matrix, xy: Matrix, weights: Matrix, votes: Vector, loss_scales: Vector
) -> PoseFit:
    """Robust Gauss-Newton, one step for each loss scale: falling scales let go of outliers gradually.

    `weights` are (N, 3), the first three of a `BundleProblem`'s. Each point's cost is multiplied by its vote.
    """
    pose = guess.copy()
    return PoseFit(pose, *_fit(camera.intrinsics, pose, points, xy, weights, votes, loss_scales))


def consensus_poses(
    camera: StereoCamera, points: Matrix, xy: Matrix, tolerance_px: float, min_inliers: int
) -> Iterator[Matrix]:
    """`camera_from_world` by RANSAC, with no guess; then again without its inliers, which may be a vehicle's.

    OpenCV seeds each call alike, so the results repeat.
    """
    for _ in range(2):
        if len(points) < min_inliers:
            return
        found, rotation, translation, inliers = cv2.solvePnPRansac(
            points,
            xy,
            camera.matrix,
            np.zeros(4),
            iterationsCount=RANSAC_ROUNDS,
            reprojectionError=tolerance_px,
            confidence=0.999,
            flags=cv2.SOLVEPNP_AP3P,
        )
        if not found or not np.isfinite([rotation, translation]).all():
            return
        yield se3.compose(cv2.Rodrigues(rotation)[0], translation.ravel())
        rest = np.setdiff1d(np.arange(len(points)), inliers)
        points, xy = points[rest], xy[rest]


@kernel
def _fit(
    intrinsics: Intrinsics,
    pose: Matrix,
    points: Matrix,
    xy: Matrix,
    weights: Matrix,
    votes: Vector,
    loss_scales: Vector,
) -> tuple[Vector, Matrix]:
    errors, hessian, step = np.zeros(len(points)), np.zeros((6, 6)), np.zeros(6)
    for scale in loss_scales:
        hessian[:], step[:] = 0.0, 0.0
        for i in range(len(points)):
            point, whitening = to_camera(pose, (*triple(points, i), 1.0)), (*triple(weights, i), 0.0)
            error = residual(intrinsics, point, (xy[i, 0], xy[i, 1], 0.0), whitening)
            errors[i], weight = np.sqrt(squared(error)), votes[i] * cauchy_weight(squared(error), scale)
            rows = by_point(intrinsics, point, whitening)
            across, down = by_pose(rows[0], point), by_pose(rows[1], point)
            for a in range(6):
                step[a] -= weight * (across[a] * error[0] + down[a] * error[1])
                for b in range(6):
                    hessian[a, b] += weight * (across[a] * across[b] + down[a] * down[b])
        factor = hessian.copy()
        if not factorise(factor):
            errors[:] = np.inf
            break
        substitute(factor, step)
        apply_step(pose, step)
    return errors, hessian
