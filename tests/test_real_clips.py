"""Real KITTI images. The bounds are ORB-SLAM3's figures on the same clips, as in docs/benchmarks.md."""

import numpy as np
import pytest
from helpers import RandomDescriptors

import sandslam
from sandslam.eval import drift

SEQUENCE_06 = "kitti-odometry/sequences/06"
DRIVE_0005 = "kitti-raw/2011_09_26/2011_09_26_drive_0005_sync"


@pytest.mark.parametrize(
    ("clip", "frames", "drift_percent", "reversal"),
    [(SEQUENCE_06, 51, 1.1 * 0.61, (0.10, 0.20)), (DRIVE_0005, 154, 1.1 * 5.3, (0.44, 0.44))],
)
def test_no_frame_is_lost_and_drift_and_reversal_hold(real_data, clip, frames, drift_percent, reversal):
    forward, backward = sandslam.run(real_data / clip), sandslam.run(real_data / clip, frames="::-1")
    assert forward.count(sandslam.Status.LOST) == backward.count(sandslam.Status.LOST) == 0
    assert forward.metrics["poses"] == backward.metrics["poses"] == frames
    assert forward.metrics["short_drift_percent"] < drift_percent
    assert np.less(drift.drift(backward.poses[::-1], forward.poses, drift.SHORT), reversal).all()


def test_every_third_frame_follows_the_full_run(real_data):
    full, thinned = (sandslam.run(real_data / SEQUENCE_06, frames=frames) for frames in (":", "::3"))
    assert thinned.count(sandslam.Status.LOST) == 0
    assert np.abs(thinned.poses - full.poses[::3]).max() < 0.2


@pytest.mark.parametrize(
    ("frontend", "config"),
    [("sand-g", None), ("sand-l", None), ("sand-gl", None), ("orb", "paper"), ("sand-gl", "paper")],
)
def test_every_frontend_tracks_real_images(real_data, frontend, config):
    run = sandslam.run(real_data / SEQUENCE_06, frontend=frontend, config=config)
    assert run.count(sandslam.Status.LOST) == 0
    assert run.metrics["short_drift_percent"] < 1.0


def test_the_frontend_does_the_associating(real_data):
    def inliers(frontend, config):
        slam, frames = sandslam.Slam(sequence.camera, frontend, config=config), sequence[:15]
        return np.mean([slam.track(frame.left, frame.right, frame.timestamp).inliers for frame in frames])

    sequence = sandslam.open_sequence(real_data / SEQUENCE_06)
    assert inliers(RandomDescriptors, "paper") == 0
    assert inliers(RandomDescriptors, "default") < 0.1 * inliers("orb", "default")


def test_oxts_becomes_camera_0_ground_truth_as_in_pykitti(real_data):
    import pykitti

    raw = pykitti.raw(real_data / "kitti-raw", "2011_09_26", "0005")
    expected = np.array([oxts.T_w_imu for oxts in raw.oxts]) @ np.linalg.inv(raw.calib.T_cam0_imu)
    sequence = sandslam.open_sequence(real_data / DRIVE_0005 / "image_01" / "data")
    assert np.allclose(sequence.truth().poses, np.linalg.inv(expected[0]) @ expected, atol=1e-4)
    assert sequence.camera.baseline_m == pytest.approx(raw.calib.b_gray, abs=1e-6)
    assert sequence.timestamps[1] == pytest.approx(0.103373, abs=1e-6)


def test_a_narrow_view_does_not_let_self_calibration_run_away(real_data):
    from hard_driving import nothing_near

    sequence = sandslam.open_sequence(real_data / SEQUENCE_06)
    slam = sandslam.Slam(sequence.camera)
    for index, left, right in nothing_near(list(sequence)):
        slam.track(left, right, 0.1 * index)
    assert drift.travelled_m(slam.trajectory())[-1] == pytest.approx(
        drift.travelled_m(sequence.truth().poses)[-1], 0.008
    )
