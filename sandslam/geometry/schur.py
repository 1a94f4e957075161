"""A bundle problem's linear algebra: analytic Jacobians, and steps by the Schur complement.

Each point is held as (x/z, y/z, 1/z) in a chart: the starting pose of the first camera that sees it. That keeps
far points well conditioned, even past infinity, and since a chart never moves it adds no derivatives.
"""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Indices, Intrinsics, Mask, Matrices, Matrix, Vector
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleProblem
from sandslam.geometry.elimination import Step, StepSolver
from sandslam.geometry.reprojection import (
    Quad,
    by_point,
    by_pose,
    cauchy_cost,
    cauchy_weight,
    quad,
    residual,
    squared,
    stepped,
    to_camera,
    triple,
)
from sandslam.jit import helper, kernel

FIRST_DAMPING = 1e-5
CONVERGED = 1e-12
"""A step that saves less than this share of the cost is the last."""


@dataclass(frozen=True)
class State:
    camera_from_world: Matrices
    points: Matrix
    """(P, 3) in their charts"""

    def stepped(self, step: Step) -> "State":
        return State(stepped(self.camera_from_world, step.poses), self.points + step.points)


@dataclass(frozen=True)
class Linearisation:
    """Whitened errors and their derivatives, each observation's multiplied by its `roots`."""

    roots: Vector
    """(N,) the square root of the weight that the loss gives"""
    errors: Matrix
    """(N, 3)"""
    by_poses: Matrices
    """(N, 3, 6)"""
    by_points: Matrices
    """(N, 3, 3)"""


class SchurSystem:
    def __init__(self, problem: BundleProblem) -> None:
        self._problem = problem
        self._starts = np.searchsorted(problem.point_index, np.arange(len(problem.points) + 1))
        first_camera = problem.camera_index[self._starts[:-1]]
        self._charts = se3.invert(problem.camera_from_world)[first_camera]
        self._observations = problem.camera_index, problem.point_index, problem.measured, problem.weights
        points = _swap_depth(se3.transform(problem.camera_from_world[first_camera], problem.points))
        self.start = State(problem.camera_from_world, points)

    def world_points(self, state: State) -> Matrix:
        """(P, 3). A point that went past infinity comes back as a very distant one."""
        points = state.points.copy()
        points[:, 2] = np.maximum(points[:, 2], 1.0 / self._problem.camera.farthest_m)
        return se3.transform(self._charts, _swap_depth(points))

    def cost(self, state: State) -> float:
        intrinsics, scale = self._problem.camera.intrinsics, self._problem.loss_scale
        return _cost(intrinsics, state.camera_from_world, self._charts, state.points, *self._observations, scale)

    def linearise(self, state: State) -> Linearisation:
        intrinsics, scale = self._problem.camera.intrinsics, self._problem.loss_scale
        return Linearisation(
            *_linearise(intrinsics, state.camera_from_world, self._charts, state.points, *self._observations, scale)
        )

    def solver(self, linear: Linearisation, fixed: Mask, damping: float) -> StepSolver:
        return StepSolver(linear.by_poses, linear.by_points, self._problem.camera_index, self._starts, fixed, damping)


def levenberg_marquardt(problem: BundleProblem, iterations: int) -> tuple[Matrices, Matrix]:
    system = SchurSystem(problem)
    state, cost, damping = system.start, system.cost(system.start), FIRST_DAMPING
    for _ in range(iterations):
        linear = system.linearise(state)
        trial = state.stepped(system.solver(linear, problem.fixed, damping).step(linear.errors))
        saved = cost - system.cost(trial)
        if saved > 0.0:
            state, cost, damping = trial, cost - saved, damping / 10.0
            if saved < CONVERGED * cost:
                break
        else:
            damping = max(damping, FIRST_DAMPING) * 30.0
    return state.camera_from_world, system.world_points(state)


def _swap_depth(points: Matrix) -> Matrix:
    """(x, y, z) <-> (x/z, y/z, 1/z): the map is its own inverse."""
    return np.column_stack([points[:, :2] / points[:, 2:], 1.0 / points[:, 2]])


@helper
def _in_world(chart: Matrix, points: Matrix, i: int) -> Quad:
    return to_camera(chart, (points[i, 0], points[i, 1], 1.0, points[i, 2]))


@kernel
def _cost(
    intrinsics: Intrinsics,
    poses: Matrices,
    charts: Matrices,
    points: Matrix,
    camera_index: Indices,
    point_index: Indices,
    measured: Matrix,
    weights: Matrix,
    loss_scale: float,
) -> float:
    cost = 0.0
    for n, i in enumerate(point_index):
        point = to_camera(poses[camera_index[n]], _in_world(charts[i], points, i))
        cost += cauchy_cost(squared(residual(intrinsics, point, triple(measured, n), quad(weights, n))), loss_scale)
    return cost


@kernel
def _linearise(
    intrinsics: Intrinsics,
    poses: Matrices,
    charts: Matrices,
    points: Matrix,
    camera_index: Indices,
    point_index: Indices,
    measured: Matrix,
    weights: Matrix,
    loss_scale: float,
) -> tuple[Vector, Matrix, Matrices, Matrices]:
    roots, errors = np.empty(len(measured)), np.empty((len(measured), 3))
    by_poses, by_points = np.empty((len(measured), 3, 6)), np.empty((len(measured), 3, 3))
    for n, i in enumerate(point_index):
        pose, chart = poses[camera_index[n]], charts[i]
        point = to_camera(pose, _in_world(chart, points, i))
        error = residual(intrinsics, point, triple(measured, n), quad(weights, n))
        rows = by_point(intrinsics, point, quad(weights, n))
        root = roots[n] = np.sqrt(cauchy_weight(squared(error), loss_scale))
        for r in range(3):
            errors[n, r] = root * error[r]
            derivative = by_pose(rows[r], point)
            for k in range(6):
                by_poses[n, r, k] = root * derivative[k]
        for k in range(3):
            column = k + k // 2  # inverse depth is the homogeneous coordinate
            x, y, z, w = to_camera(pose, (chart[0, column], chart[1, column], chart[2, column], chart[3, column]))
            for r in range(3):
                by_points[n, r, k] = root * (rows[r][0] * x + rows[r][1] * y + rows[r][2] * z + rows[r][3] * w)
    return roots, errors, by_poses, by_points
