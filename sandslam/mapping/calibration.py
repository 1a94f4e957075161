"""Estimating, while running, the errors that the calibration has left.

A right camera turned by a hundredth of a degree shifts all disparities by 0.1 px, and the trajectory's scale by
about 0.4%. Such errors show in adjustment: they make points in different places disagree on how the camera moved.
"""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from sandslam.arrays import Matrices, Matrix, Vector
from sandslam.geometry import lens_error, se3
from sandslam.geometry.bundle import BundleProblem
from sandslam.geometry.reprojection import stepped
from sandslam.geometry.schur import Linearisation, SchurSystem

PRIOR_SIGMA_PX = 1.0
LARGEST_STEP_PX = 0.5
NEWTON_GAIN = 1.4
"""A robust loss curves less than its weights say, so a step by those falls short."""
MISFIT_PX = 0.5
"""Disparities that are bent by more than this were fitted badly from the start."""


@dataclass(frozen=True)
class Reading:
    """What one adjusted window says about the T terms that it was solved with."""

    information: Matrix
    """(T, T) in 1/px²: nothing while the camera stands still"""
    pull: Vector
    """(T,) the information times the change that the window asks for"""
    sensitivity: Matrices
    """(F, 6, T) for each free keyframe, how its motion from the one before would step per pixel of each term"""


def read(problem: BundleProblem, system: SchurSystem, linear: Linearisation) -> Reading:
    """Regress the errors on that part of each term's effect which moving the poses and points cannot hide."""
    # Fixed keyframes would vote for the terms that they were solved with, so all but one are let go.
    solver = system.solver(linear, np.arange(len(problem.fixed)) == 0, 1e-9)
    # At the measured pixels, a term that shrank the image would seem to explain their noise too.
    poses, points = problem.camera_from_world, problem.points[problem.point_index]
    predicted = problem.camera.project(se3.transform(poses[problem.camera_index], points))
    weights, steps, effects = -linear.roots[:, None] * problem.weights, [], []
    for term in np.eye(lens_error.TERMS):
        shifts = lens_error.corrections(problem.camera.intrinsics, term, predicted)
        effect = shifts * weights[:, [0, 2, 3]]
        effect[:, 0] += shifts[:, 1] * weights[:, 1]
        step = solver.step(np.ascontiguousarray(effect))
        steps.append(step.poses)
        effects.append(step.remaining.ravel())

    pose_steps, unhidden = np.stack(steps, axis=2), np.array(effects)
    carried = se3.adjoint(poses[1:] @ se3.invert(poses[:-1])) @ pose_steps[:-1]
    information, pull = (
        np.einsum("an,bn->ab", unhidden, unhidden),
        -np.einsum("an,n->a", unhidden, linear.errors.ravel()),
    )
    return Reading(information, pull, (pose_steps[1:] - carried)[~problem.fixed[1:]])


class Calibration:
    """The `lens_error` terms: the weighted mean of all readings so far, and of a prior that there is no error."""

    def __init__(self, offset_only: bool) -> None:
        """Whole-pixel measurements are too coarse for the other terms, which would fit their noise."""
        self._estimated = slice(lens_error.OFFSET + 1 if offset_only else lens_error.BASELINE)
        self.terms: Vector = np.zeros(lens_error.TERMS)
        self._information = np.eye(lens_error.TERMS) / PRIOR_SIGMA_PX**2
        self._solved_with: dict[int, Vector] = {}
        self._sensitivity: dict[int, Matrix] = {}

    def update(self, reading: Reading | None, solved: range) -> None:
        """After these keyframes were adjusted with the present terms."""
        self._solved_with |= dict.fromkeys(solved, self.terms)
        if reading:
            self._sensitivity |= zip(solved, reading.sensitivity, strict=True)
            self._information = self._information + reading.information
            step, seen = np.zeros(lens_error.TERMS), self._estimated
            step[seen] = NEWTON_GAIN * np.linalg.solve(self._information[seen, seen], reading.pull[seen])
            self.terms = self.terms + step * LARGEST_STEP_PX / max(np.abs(step).max(), LARGEST_STEP_PX)
            self.terms[lens_error.BASELINE] = _baseline_error_px(self.terms)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._solved_with, twin._sensitivity = dict(self._solved_with), dict(self._sensitivity)
        return twin

    def corrected(self, world_from_keyframe: Matrices) -> Matrices:
        """The poses, to first order, had the present terms been known from the start."""
        steps = np.zeros((len(world_from_keyframe), 6))
        for keyframe, sensitivity in self._sensitivity.items():
            steps[keyframe] = sensitivity @ (self.terms - self._solved_with[keyframe])
        next_from_previous = se3.invert(world_from_keyframe[1:]) @ world_from_keyframe[:-1]
        motions = se3.invert(stepped(next_from_previous, steps[1:]))
        poses = world_from_keyframe.copy()
        for keyframe, motion in enumerate(motions, start=1):
            poses[keyframe] = poses[keyframe - 1] @ motion
        return poses


def _baseline_error_px(terms: Vector) -> float:
    """No image shows the baseline, but the other terms tell where an offset came from.

    A rig that has flexed since its calibration has an offset alone. A calibration that fitted its lenses badly
    still got its target's distance right, so its baseline makes up for its offset there.
    """
    misfit = (float(np.linalg.norm(terms[lens_error.BY_X : lens_error.BY_XY + 1])) / MISFIT_PX) ** 4
    return float(-terms[lens_error.OFFSET] * misfit / (1.0 + misfit))
