"""A trajectory laid over its ground truth, and the plane to see both in."""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Indices, Matrices, Vector
from sandslam.eval.alignment import Alignment, fit
from sandslam.eval.association import MAX_TIME_DIFFERENCE_S, associate
from sandslam.geometry import se3
from sandslam.io.trajectory import Trajectory

SEEN_FROM_ABOVE = {0: (1, 2), 1: (0, 2), 2: (0, 1)}
"""By the vertical axis, the two that go right and up on the page. y points down, as a camera's does; x and z up."""
PLANAR = 0.1
"""A path narrower than this share of its length does not tell which way is up."""


@dataclass(frozen=True)
class Overlay:
    poses: Matrices
    """(N, 4, 4) the whole estimate, in the frame of the truth"""
    rows: Indices
    """(M,) those that have a true pose"""
    truth: Matrices
    """(M, 4, 4)"""
    timestamps: Vector | None
    """(M,)"""

    @property
    def errors_m(self) -> Vector:
        return np.asarray(np.linalg.norm(self.poses[self.rows, :3, 3] - self.truth[:, :3, 3], axis=1))

    @property
    def errors_deg(self) -> Vector:
        return np.asarray(np.degrees(se3.angle_rad(se3.invert(self.truth) @ self.poses[self.rows])))


def overlay(
    estimate: Trajectory,
    truth: Trajectory | None,
    alignment: Alignment = "se3",
    max_time_difference_s: float = MAX_TIME_DIFFERENCE_S,
) -> Overlay:
    if truth is None:
        return Overlay(estimate.poses, np.empty(0, np.int64), np.empty((0, 4, 4)), None)
    rows, true_rows = associate(estimate, truth, max_time_difference_s)
    ours, theirs = estimate[rows], truth[true_rows]
    timestamps = theirs.timestamps if ours.timestamps is None else ours.timestamps
    return Overlay(fit(ours.poses, theirs.poses, alignment).moved(estimate.poses), rows, theirs.poses, timestamps)


def ground_axes(poses: Matrices) -> tuple[int, int]:
    """The two axes to plot. Vertical is the path's flattest axis or, for a straight one, the camera's own."""
    positions = poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0)
    variances, directions = np.linalg.eigh(positions.T @ positions)
    if variances[1] > PLANAR**2 * variances[2]:
        return SEEN_FROM_ABOVE[int(np.argmin(positions.std(axis=0)))]
    upright = np.abs(poses[:, :3, 1].mean(axis=0))
    upright[np.argmax(np.abs(directions[:, 2]))] = -1.0  # never look along the path
    return SEEN_FROM_ABOVE[int(np.argmax(upright))]
