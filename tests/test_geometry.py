import numpy as np
import pytest
from helpers import generators, random_poses
from hypothesis import given
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from sandslam import InputError, StereoCamera
from sandslam.geometry import se3
from sandslam.geometry.cholesky import factorise, substitute
from sandslam.geometry.reprojection import stepped
from sandslam.synthetic import CAMERA
from sandslam.tracking.pose import consensus_poses, fit_pose


def exponential(twist):
    x, y, z, a, b, c = twist
    return expm(np.array([[0, -c, b, x], [c, 0, -a, y], [-b, a, 0, z], [0, 0, 0, 0]]))


@given(generators)
def test_inverse_undoes_a_transform(rng):
    poses, points = random_poses(rng, 5), rng.normal(size=(5, 3))
    assert np.allclose(se3.transform(se3.invert(poses), se3.transform(poses, points)), points)


@given(generators)
def test_angle_is_exact_for_tiny_and_large_turns(rng):
    poses = random_poses(rng, 5, turn_rad=10 ** rng.uniform(-9, 0.5))
    assert np.allclose(se3.angle_rad(poses), Rotation.from_matrix(poses[:, :3, :3]).magnitude(), rtol=1e-6, atol=0)


@given(generators)
def test_adjoint_carries_a_motion_between_frames(rng):
    pose, twist = random_poses(rng, 1)[0], rng.normal(size=6)
    assert np.allclose(exponential(se3.adjoint(pose) @ twist), pose @ exponential(twist) @ se3.invert(pose))


@given(generators)
def test_a_step_of_any_size_leaves_a_rigid_motion(rng):
    moved = stepped(random_poses(rng, 4), rng.normal(size=(4, 6)))
    assert np.allclose(moved, se3.rigid(moved))


@given(generators)
def test_cholesky_agrees_with_lapack(rng):
    size = rng.integers(1, 30)
    root, vector = rng.normal(size=(size + 3, size)), rng.normal(size=size)
    matrix = root.T @ root
    expected = np.linalg.solve(matrix, vector)
    assert not factorise(-matrix)
    assert factorise(matrix)
    substitute(matrix, vector)
    assert np.allclose(vector, expected)


@given(generators)
def test_projection_undoes_triangulation(rng):
    measured = rng.uniform([0, 0, 0.1], [640, 240, 90], (20, 3))
    assert np.allclose(CAMERA.project(CAMERA.triangulate(measured[:, :2], measured[:, 2])), measured)


@pytest.mark.parametrize(
    ("values", "cause"),
    [((0, 700, 1, 1, 0.5), "focal"), ((700, 700, 1, 1, -0.5), "swapped"), ((700, 700, np.nan, 1, 0.5), "finite")],
)
def test_an_impossible_camera_is_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        StereoCamera(*values)


@given(generators)
def test_exp_and_log_agree_with_the_matrix_exponential(rng):
    twist = rng.uniform(-1.5, 1.5, 6) * [5, 5, 5, *[10 ** rng.uniform(-7, 0)] * 3]
    assert np.allclose(se3.exp(twist), exponential(twist), atol=1e-7)
    assert np.allclose(se3.log(exponential(twist)), twist, atol=1e-4)


def scene_with_outliers(rng):
    truth = random_poses(rng, 1)[0]
    measured = rng.uniform([0, 0, 3], [640, 240, 40], (200, 3))
    points = se3.transform(se3.invert(truth), CAMERA.triangulate(measured[:, :2], measured[:, 2]))
    xy = measured[:, :2].copy()
    xy[:60] += rng.uniform(10, 40, (60, 2)) * rng.choice([-1, 1], (60, 2))
    return truth, points, xy


@given(generators)
def test_pose_fit_lets_go_of_outliers(rng):
    truth, points, xy = scene_with_outliers(rng)
    guess, weights = random_poses(rng, 1, 0.01, 0.1)[0] @ truth, np.tile([1.0, 0.0, 1.0], (200, 1))
    fit = fit_pose(CAMERA, guess, points, xy, weights, np.ones(200), np.geomspace(10, 0.3, 10))
    assert np.allclose(fit.camera_from_world, truth, atol=1e-3)
    assert np.array_equal(fit.errors < 3, np.arange(200) >= 60)


@given(generators)
def test_consensus_needs_no_guess(rng):
    truth, points, xy = scene_with_outliers(rng)
    assert np.allclose(next(consensus_poses(CAMERA, points, xy, 2.0, 15)), truth, atol=1e-2)
