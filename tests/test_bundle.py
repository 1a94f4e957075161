import copy
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from helpers import generators, random_poses, shifted
from hypothesis import given, settings

from sandslam import BundleProblem, StereoCamera, plugins
from sandslam.geometry import elimination, lens_error, se3
from sandslam.geometry.schur import SchurSystem
from sandslam.mapping import calibration

CAMERA = StereoCamera(fx=700.0, fy=690.0, cx=600.0, cy=180.0, baseline_m=0.5)
BACKENDS = ["schur", "g2o"]


def exact_problem(rng, cameras=5, points=60):
    """Cameras driving forward; some observations are missing, and some have no disparity."""
    poses = random_poses(rng, cameras, 0.02, 0.05) @ np.array([shifted(z=-k) for k in range(cameras)])
    world = rng.uniform([-10, -3, 9], [10, 2, 40], (points, 3))
    seen = rng.random((points, cameras)) < 0.8
    seen[:, [0, -1]] = True
    point_index, camera_index = np.ascontiguousarray(np.nonzero(seen))
    measured = CAMERA.project(se3.transform(poses[camera_index], world[point_index]))
    weights = rng.uniform([2, -1, 2, 3], [5, 1, 5, 6], (len(measured), 4))
    weights[(rng.random(len(measured)) < 0.2) & (camera_index > 0), 3] = 0.0
    fixed = np.arange(cameras) == 0
    return BundleProblem(CAMERA, poses, fixed, world, camera_index, point_index, measured, weights, loss_scale=2.0)


def disturbed(problem, rng, noise_px=0.0):
    nudges = random_poses(rng, len(problem.fixed), 0.0005, 0.01)
    nudges[problem.fixed] = np.eye(4)
    return replace(
        problem,
        camera_from_world=nudges @ problem.camera_from_world,
        points=problem.points + rng.normal(0, 0.01, problem.points.shape),
        measured=problem.measured + rng.normal(0, noise_px, problem.measured.shape),
    )


def cost(problem, poses, points):
    """The documented cost, written apart from the kernels."""
    predicted = CAMERA.project(se3.transform(poses[problem.camera_index], points[problem.point_index]))
    squared = np.sum((problem.whitening() @ (predicted - problem.measured)[:, :, None]) ** 2, axis=(1, 2))
    return problem.loss_scale**2 * np.log1p(squared / problem.loss_scale**2).sum()


@given(generators)
def test_jacobians_match_finite_differences(rng):
    problem = replace(disturbed(exact_problem(rng, 3, 8), rng, noise_px=1.0), loss_scale=1e9)
    system = SchurSystem(problem)
    analytic = system.linearise(system.start)
    for axis, step in enumerate(1e-7 * np.eye(9)):
        steps = (elimination.Step(np.tile(s * step[:6], (3, 1)), np.tile(s * step[6:], (8, 1)), None) for s in (1, -1))
        ahead, behind = (system.linearise(system.start.stepped(each)).errors for each in steps)
        expected = np.concatenate([analytic.by_poses, analytic.by_points], axis=2)[:, :, axis]
        assert np.allclose((ahead - behind) / 2e-7, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("most_dense", [0, elimination.MOST_DENSE])
@given(generators)
def test_schur_step_is_the_full_least_squares_step(most_dense, rng):
    problem = disturbed(exact_problem(rng, 4, 20), rng, noise_px=0.5)
    system = SchurSystem(problem)
    linear, rows = system.linearise(system.start), np.arange(len(problem.measured))
    by_poses, by_points = np.zeros((len(rows), 3, 4, 6)), np.zeros((len(rows), 3, 20, 3))
    by_poses[rows, :, problem.camera_index], by_points[rows, :, problem.point_index] = linear.by_poses, linear.by_points
    jacobian = np.hstack([by_poses[:, :, 1:].reshape(-1, 18), by_points.reshape(-1, 60)])
    with mock.patch.object(elimination, "MOST_DENSE", most_dense):
        step = system.solver(linear, problem.fixed, damping=0.0).step(linear.errors)
    expected = np.linalg.lstsq(jacobian, -linear.errors.ravel())[0]
    assert np.allclose(np.r_[step.poses[1:].ravel(), step.points.ravel()], expected, atol=1e-8)
    assert np.allclose(step.remaining.ravel(), linear.errors.ravel() + jacobian @ expected, atol=1e-6)
    assert system.cost(system.start) == pytest.approx(cost(problem, problem.camera_from_world, problem.points))


@settings(max_examples=8)
@given(generators)
def test_both_adjusters_reach_the_same_optimum(rng):
    problem = disturbed(exact_problem(rng), rng, noise_px=0.15)
    problem.measured[np.flatnonzero(problem.camera_index == 2)[::8], :2] += 25.0
    (our_poses, our_points), (poses, points) = (
        plugins.create("backend", name).adjust(problem, 200) for name in BACKENDS
    )
    assert cost(problem, our_poses, our_points) == pytest.approx(cost(problem, poses, points), rel=1e-6)
    assert cost(problem, poses, points) < 0.7 * cost(problem, problem.camera_from_world, problem.points)
    assert np.allclose(our_poses, poses, atol=1e-4)
    assert np.allclose(our_points, points, atol=1e-2)


@pytest.mark.parametrize("name", BACKENDS)
def test_exact_measurements_give_back_the_truth_and_leave_the_problem_alone(name):
    rng = np.random.default_rng(0)
    truth = exact_problem(rng)
    problem = disturbed(truth, rng)
    before = copy.deepcopy(problem)
    poses, points = plugins.create("backend", name).adjust(problem, 50)
    assert np.allclose(poses, truth.camera_from_world, atol=1e-5)
    assert np.allclose(points, truth.points, atol=1e-3)
    assert np.array_equal(problem.camera_from_world, before.camera_from_world)
    assert np.array_equal(problem.points, before.points)


def test_points_measured_past_infinity_stay_in_front_and_do_not_stall_the_poses():
    rng = np.random.default_rng(1)
    truth = exact_problem(rng)
    truth.points[:15] *= 1e5
    in_camera = se3.transform(truth.camera_from_world[truth.camera_index], truth.points[truth.point_index])
    truth.measured[:] = CAMERA.project(in_camera)
    truth.measured[truth.point_index < 15, 2] = -0.05
    poses, points = plugins.create("backend", "schur").adjust(disturbed(truth, rng), 6)
    assert np.allclose(poses, truth.camera_from_world, atol=2e-3)
    assert (points[:15, 2] > 1e3).all()


@pytest.mark.parametrize("term", range(lens_error.BASELINE))
def test_each_error_in_the_calibration_is_read_from_a_solved_window(term):
    truth, errors_px = exact_problem(np.random.default_rng(2), points=200), 0.1 * np.eye(lens_error.TERMS)[term]
    problem = replace(
        truth, measured=lens_error.corrected(CAMERA.intrinsics, errors_px, truth.measured), loss_scale=100.0
    )
    poses, points = plugins.create("backend", "schur").adjust(problem, 30)
    solved = replace(problem, camera_from_world=poses, points=points)
    reading = calibration.read(solved, system := SchurSystem(solved), system.linearise(system.start))
    assert np.allclose(np.linalg.solve(reading.information[:-1, :-1], reading.pull[:-1]), -errors_px[:-1], atol=3e-3)
    assert reading.information[-1, -1] < 1e-2  # the baseline shows in no image
