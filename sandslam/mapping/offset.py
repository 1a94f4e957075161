"""Estimating the constant error that rectification leaves in every disparity.

A right camera turned by a hundredth of a degree shifts all disparities by 0.1 px, and the trajectory's scale by
about 0.4%. The offset shows in adjustment: it makes near and far points disagree on how far the camera moved.
"""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleProblem
from sandslam.geometry.reprojection import stepped
from sandslam.geometry.schur import Linearisation, SchurSystem

PRIOR_INFORMATION = 300.0
"""In 1/px²: the first readings are weighed against an offset of zero."""
LARGEST_SURPRISE_PX = 0.5


@dataclass(frozen=True)
class OffsetReading:
    """What one adjusted window says about the offset that it was solved with."""

    change_px: float
    information: float
    """In 1/px²: nothing while the camera stands still."""
    sensitivity: Matrix
    """(F, 6) for each free keyframe, how its motion from the one before would step per pixel of offset"""


def read_offset(problem: BundleProblem, system: SchurSystem, linear: Linearisation) -> OffsetReading:
    """Regress the errors on that part of an offset's effect which moving the poses and points cannot hide."""
    effect = np.zeros_like(linear.errors)
    effect[:, 2] = -linear.roots * problem.weights[:, 3]
    # Fixed keyframes would vote for the offset that they were solved with, so all but one are let go.
    pose_steps, point_steps = system.step(replace(linear, errors=effect), np.arange(len(problem.fixed)) == 0, 1e-9)
    effect += np.einsum("nij,nj->ni", linear.by_poses, pose_steps[problem.camera_index])
    effect += np.einsum("nij,nj->ni", linear.by_points, point_steps[problem.point_index])
    information = float(np.sum(effect * effect)) + 1e-9

    poses = problem.camera_from_world
    carried = se3.adjoint(poses[1:] @ se3.invert(poses[:-1])) @ pose_steps[:-1, :, None]
    sensitivity = (pose_steps[1:] - carried[:, :, 0])[~problem.fixed[1:]]
    return OffsetReading(-float(np.sum(effect * linear.errors)) / information, information, sensitivity)


class DisparityOffset:
    """What to add to measured disparities: the weighted mean of all readings so far."""

    def __init__(self) -> None:
        self.px = 0.0
        self._information = PRIOR_INFORMATION
        self._solved_with: dict[int, tuple[float, Matrix]] = {}

    def update(self, reading: OffsetReading, newest_keyframe: int) -> None:
        for age, sensitivity in enumerate(reading.sensitivity[::-1]):
            self._solved_with[newest_keyframe - age] = self.px, sensitivity
        self._information += reading.information
        surprise_px = min(max(reading.change_px, -LARGEST_SURPRISE_PX), LARGEST_SURPRISE_PX)
        self.px += surprise_px * reading.information / self._information

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._solved_with = dict(self._solved_with)
        return twin

    def corrected(self, world_from_keyframe: Matrices) -> Matrices:
        """The poses, to first order, had the present offset been known from the start."""
        steps = np.zeros((len(world_from_keyframe), 6))
        for keyframe, (offset_px, sensitivity) in self._solved_with.items():
            steps[keyframe] = sensitivity * (self.px - offset_px)
        next_from_previous = se3.invert(world_from_keyframe[1:]) @ world_from_keyframe[:-1]
        motions = se3.invert(stepped(next_from_previous, steps[1:]))
        poses = world_from_keyframe.copy()
        for keyframe, motion in enumerate(motions, start=1):
            poses[keyframe] = poses[keyframe - 1] @ motion
        return poses
