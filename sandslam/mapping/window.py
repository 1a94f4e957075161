"""Local bundle adjustment: a snapshot of the newest keyframes, solved apart from the map and merged back."""

from dataclasses import dataclass, replace

import numpy as np

from sandslam.arrays import Indices, Matrices, Matrix, Vector
from sandslam.errors import InputError, blamed_on
from sandslam.geometry import lens_error, se3
from sandslam.geometry.bundle import BundleAdjuster, BundleProblem
from sandslam.geometry.camera import StereoCamera
from sandslam.geometry.schur import SchurSystem
from sandslam.mapping import calibration
from sandslam.mapping.map import Map, Observations


@dataclass(frozen=True)
class Window:
    problem: BundleProblem
    first_keyframe: int
    ids: Indices
    """(P,) the map's id for each of the problem's points"""
    rows: Indices
    """(N,) where each of the problem's observations stands among all those of the window's keyframes"""

    @property
    def free_keyframes(self) -> range:
        return range(self.first_keyframe + int(self.problem.fixed.sum()), self.first_keyframe + len(self.problem.fixed))


@dataclass(frozen=True)
class Solution:
    window: Window
    camera_from_world: Matrices
    points: Matrix
    errors: Vector
    """(N,) in standard deviations"""
    reading: calibration.Reading | None


def snapshot(
    world: Map, camera: StereoCamera, first: int, first_free: int, terms: Vector, loss_scale: float
) -> Window | None:
    """The problem of the keyframes from `first` on, or None if nothing links the free ones to any other."""
    parts = world.observations[first:]
    seen = Observations.join(parts)
    cameras = np.repeat(np.arange(len(parts)), [len(part.ids) for part in parts])

    order = np.argsort(seen.ids * len(parts) + cameras)
    ids, starts, views = np.unique(seen.ids[order], return_index=True, return_counts=True)
    useful = (views > 1) & (cameras[order[starts + views - 1]] >= first_free - first)
    if not useful.any():
        return None
    rows = order[np.repeat(useful, views)]
    problem = BundleProblem(
        camera,
        se3.invert(world.world_from_keyframe[first:]),
        np.arange(len(parts)) < first_free - first,
        world.world_positions(ids[useful]),
        cameras[rows],
        np.repeat(np.arange(useful.sum()), views[useful]),
        lens_error.corrected(camera.intrinsics, terms, seen.measured[rows]),
        seen.weights[rows],
        loss_scale,
    )
    return Window(problem, first, ids[useful], rows)


def solve(window: Window, adjuster: BundleAdjuster, iterations: int, calibrate: bool) -> Solution:
    """Safe on any thread, since it does not touch the map."""
    problem = window.problem
    with blamed_on(name := f"backend {type(adjuster).__name__}"):
        poses, points = (np.array(part, np.float64, order="C") for part in adjuster.adjust(problem, iterations))
    fits = (poses.shape, points.shape) == (problem.camera_from_world.shape, problem.points.shape)
    if not (fits and np.isfinite(poses).all() and np.isfinite(points).all()):
        fault = (
            "NaN or infinity" if fits else f"poses {poses.shape} and points {points.shape}, unlike those it was given"
        )
        raise InputError(f"{name} returned {fault}")
    solved = replace(problem, camera_from_world=poses, points=points)
    system = SchurSystem(solved)
    linear = system.linearise(system.start)
    errors = np.linalg.norm(linear.errors, axis=1) / linear.roots
    return Solution(window, poses, points, errors, calibration.read(solved, system, linear) if calibrate else None)


def move_keyframes(world_from_keyframe: Matrices, window: Window, camera_from_world: Matrices) -> None:
    free = np.flatnonzero(~window.problem.fixed)
    world_from_keyframe[window.first_keyframe + free] = se3.rigid(se3.invert(camera_from_world[free]))


def move(world: Map, window: Window, camera_from_world: Matrices, points: Matrix) -> None:
    move_keyframes(world.world_from_keyframe, window, camera_from_world)
    world.move_points(window.ids, points)


def merge(world: Map, solution: Solution, outlier_sigmas: float) -> None:
    """Write a solution into the map, which must have gained no keyframe since the snapshot, and drop its outliers."""
    window = solution.window
    move(world, window, solution.camera_from_world, solution.points)

    outliers = ~(solution.errors < outlier_sigmas)
    world.retired[window.ids[window.problem.point_index[outliers]]] = True
    wrong, start = window.rows[outliers], 0
    for keyframe in range(window.first_keyframe, world.keyframe_count):
        drop = np.zeros(len(world.observations[keyframe].ids), bool)
        drop[wrong[(wrong >= start) & (wrong < start + len(drop))] - start] = True
        start += len(drop)
        if drop.any():
            world.drop_observations(keyframe, drop)
