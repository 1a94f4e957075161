from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import FloatOrb, shifted, worst_error_m

import sandslam
from sandslam import Features, InputError, Slam, Status
from sandslam.frontends.orb import Orb
from sandslam.geometry import se3
from sandslam.io.config import presets
from sandslam.synthetic import CAMERA, Town, lap


def track(frames, *arguments, camera=CAMERA, **options):
    slam = Slam(camera, *arguments, **options)
    return slam, [slam.track(frame.left, frame.right, frame.timestamp) for frame in frames]


def frames_with(results, status):
    return [index for index, result in enumerate(results) if result.status is status]


def blanked(frames, indices):
    black = np.zeros_like(frames[0].left)
    return [replace(frame, left=black, right=black) if i in indices else frame for i, frame in enumerate(frames)]


@pytest.mark.parametrize(
    "options",
    [
        *({"config": name} for name in presets() if name != "paper"),
        {"backend": "g2o"},
        {"config": {"adjustment.iterations": 0}},
        {"frontend": FloatOrb(1e-3)},
        {"frontend": "helpers:FloatOrb", "config": {"frontend_options": {"scale": 1e3}}},
    ],
)
def test_a_rendered_drive_is_tracked_to_centimetres(frames, true_poses, options):
    slam, results = track(frames, **options)
    assert frames_with(results, Status.TRACKED) == list(range(40))
    for poses in (slam.trajectory(), [r.pose for r in results], [r.odometry_pose for r in results]):
        assert worst_error_m(np.array(poses), true_poses) < 0.05


def test_poses_are_the_same_for_any_threads_in_the_loop_and_in_the_pipeline(drive, frames):
    expected = track(frames, threads=1)[0].trajectory()
    assert np.array_equal(track(frames, threads=2)[0].trajectory(), expected)
    for threads in (1, 2, 5):
        assert np.array_equal(sandslam.run(drive, threads=threads).poses, expected)


def test_asking_for_results_or_running_a_second_slam_changes_nothing(frames):
    watched, other = Slam(CAMERA), Slam(CAMERA)
    assert watched.trajectory().shape == (0, 4, 4)
    assert watched.point_cloud().positions.shape == (0, 3)
    for count, (frame, backwards) in enumerate(zip(frames, frames[::-1], strict=True), start=1):
        result = watched.track(frame.left, frame.right, frame.timestamp)
        result.pose[:] = result.odometry_pose[:] = 0.0
        other.track(backwards.left, backwards.right, backwards.timestamp)
        assert len(watched.trajectory()) == count
        watched.point_cloud()
    assert np.array_equal(watched.trajectory(), track(frames)[0].trajectory())


def test_a_camera_may_reuse_its_buffers(frames):
    slam, (left, right) = Slam(CAMERA), np.empty((2, *frames[0].left.shape), np.uint8)
    for frame in frames[:10]:
        left[:], right[:] = frame.left, frame.right
        slam.track(left, right, frame.timestamp)
    assert np.array_equal(slam.trajectory(), track(frames[:10])[0].trajectory())


def test_colour_strided_and_read_only_images_are_all_the_same(frames):
    def disguised(frame):
        right = np.asfortranarray(frame.right)
        right.flags.writeable = False
        return replace(frame, left=np.dstack([frame.left] * 3), right=right)

    assert np.array_equal(track(map(disguised, frames[:5]))[0].trajectory(), track(frames[:5])[0].trajectory())


def test_the_map_lies_on_the_scene(frames):
    cloud = track(frames)[0].point_cloud()
    near = cloud.positions[np.linalg.norm(cloud.positions, axis=1) < 25]
    height = -se3.transform(lap(1)[0], near)[:, 1]
    assert np.mean(np.abs(height) < 0.05) > 0.2
    assert np.mean(height < -0.2) < 0.005


def test_covariance_is_positive_and_covers_the_error_of_a_step(frames, true_poses):
    results = track(frames)[1]
    poses = np.array([result.odometry_pose for result in results])
    errors = se3.invert(se3.invert(true_poses[:-1]) @ true_poses[1:]) @ se3.invert(poses[:-1]) @ poses[1:]
    covariances = np.array([result.covariance for result in results[1:]])
    assert (np.linalg.eigvalsh(covariances) > 0).all()
    assert 0.2 < np.sqrt(np.mean(errors[:, :3, 3] ** 2 / np.diagonal(covariances, axis1=1, axis2=2)[:, :3])) < 3


@pytest.mark.parametrize("gap", [[15], [15, 16, 17]])
def test_a_short_blackout_is_marked_lost_and_costs_no_accuracy(frames, true_poses, gap):
    slam, results = track(blanked(frames, gap))
    assert frames_with(results, Status.LOST) == gap
    assert worst_error_m(np.delete(slam.trajectory(), gap, axis=0), np.delete(true_poses, gap, axis=0)) < 0.05
    assert worst_error_m(slam.trajectory(), true_poses) < 0.1


def test_frames_lost_before_any_motion_is_known_are_bridged(frames, true_poses):
    assert worst_error_m(track(blanked(frames[:10], [1, 2]))[0].trajectory(), true_poses[:10]) < 0.05


def test_two_blurred_frames_do_not_cost_the_map(frames, true_poses):
    def blurred(frame):
        return replace(frame, left=cv2.blur(frame.left, (25, 9)), right=cv2.blur(frame.right, (25, 9)))

    slam, results = track([*frames[:15], *map(blurred, frames[15:17]), *frames[17:]])
    assert frames_with(results, Status.LOST) == [15, 16]
    assert worst_error_m(slam.trajectory(), true_poses) < 0.06


@pytest.mark.parametrize("wrong", [1000.0, 0.9, 0.9001, -5.0])
def test_one_wrong_timestamp_costs_nothing(frames, true_poses, wrong):
    slam, results = track([*frames[:10], replace(frames[10], timestamp=wrong), *frames[11:20]])
    assert frames_with(results, Status.LOST) == []
    assert worst_error_m(slam.trajectory(), true_poses[:20]) < 0.03


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda points: points[1:], "unlike those it was given"), (lambda points: points * np.nan, "NaN")],
)
def test_a_faulty_backend_is_named(frames, spoil, cause):
    class Faulty:
        def adjust(self, problem, iterations):
            return problem.camera_from_world, spoil(problem.points)

    with pytest.raises(InputError, match=f"backend Faulty returned .*{cause}"):
        track(frames[:10], backend=Faulty())


def test_a_frame_from_elsewhere_is_lost_and_does_not_replace_the_map(frames, true_poses):
    left, right = Town(seed=9).stereo_pair(lap()[100])
    slam, results = track([*frames[:15], replace(frames[15], left=left, right=right), *frames[16:]])
    assert frames_with(results, Status.LOST) == [15]
    assert worst_error_m(slam.trajectory(), true_poses) < 0.05


def test_in_a_new_place_a_new_segment_starts_from_a_guess_marked_lost(frames, true_poses):
    town, poses = Town(seed=9), lap(30)
    pairs = (town.stereo_pair(poses[i], i) for i in range(15, 30))
    elsewhere = [replace(frames[i], left=left, right=right) for i, (left, right) in enumerate(pairs, start=15)]
    slam, results = track([*frames[:15], *elsewhere])
    assert frames_with(results, Status.LOST) == [15, 16]
    ours, theirs = (se3.invert(each[16]) @ each[16:30] for each in (slam.trajectory(), true_poses))
    assert worst_error_m(ours, theirs) < 0.03


def test_the_world_starts_at_the_first_frame_that_shows_something(frames, true_poses):
    slam, results = track(blanked(frames[:12], [0, 1]))
    assert frames_with(results, Status.LOST) == [0, 1]
    assert np.allclose(slam.trajectory()[:3], np.eye(4))
    assert worst_error_m(slam.trajectory()[2:], se3.invert(true_poses[2]) @ true_poses[2:12]) < 0.02


@pytest.mark.parametrize("kind", ["noise", "white", "same image twice", "tiny"])
def test_input_with_no_depth_in_it_is_never_called_tracked(frames, kind):
    rng = np.random.default_rng(0)
    spoil = {
        "noise": lambda frame: rng.integers(0, 256, (2, 240, 640), np.uint8),
        "white": lambda frame: np.full((2, 240, 640), 255, np.uint8),
        "same image twice": lambda frame: (frame.left, frame.left),
        "tiny": lambda frame: (frame.left[:3, :2], frame.right[:3, :2]),
    }[kind]
    slam = Slam(CAMERA)
    assert {slam.track(*spoil(frame), frame.timestamp).status for frame in frames[:4]} == {Status.LOST}
    assert np.allclose(slam.trajectory(), np.eye(4))


def test_a_jump_that_the_motion_model_misses_is_recovered(frames, true_poses):
    kept = [*range(12), *range(16, 30)]
    slam, results = track([replace(frames[index], timestamp=0.1 * count) for count, index in enumerate(kept)])
    assert frames_with(results, Status.RECOVERED)[0] == 12
    assert frames_with(results, Status.LOST) == []
    assert worst_error_m(slam.trajectory(), true_poses[kept]) < 0.05


def test_dropped_frames_with_true_timestamps_need_no_recovery(frames):
    assert {result.status for result in track([*frames[:12], *frames[14:25]])[1]} == {Status.TRACKED}


def test_standing_still_adds_no_motion_and_no_keyframes():
    town, slam = Town(), Slam(CAMERA)
    results = [slam.track(*town.stereo_pair(lap(1)[0], frame), 0.1 * frame) for frame in range(20)]
    assert sum(result.is_keyframe for result in results) == 1
    assert np.abs(slam.trajectory()[:, :3, 3]).max() < 0.002


def test_a_vehicle_that_keeps_pace_and_fills_half_the_view_loses_the_vote(frames, true_poses):
    van = np.tile(frames[-1].left[130:, 100:420], (3, 1))[:240] * np.uint8(3)

    def followed(frame):
        left, right = frame.left.copy(), frame.right.copy()
        left[:, 320:], right[:, 260:580] = van, van
        return replace(frame, left=left, right=right)

    slam, results = track(map(followed, frames))
    assert frames_with(results, Status.LOST) == []
    assert worst_error_m(slam.trajectory(), true_poses) < 0.2


@pytest.mark.parametrize("error_px", [-0.3, 0.4])
def test_a_disparity_error_in_the_calibration_is_found_and_does_not_bend_the_scale(frames, true_poses, error_px):
    def miscalibrated(frame):
        shift = np.array([[1.0, 0.0, -error_px], [0.0, 1.0, 0.0]])
        right = cv2.warpAffine(frame.right, shift, (640, 240), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
        return replace(frame, right=right)

    slam, _ = track(map(miscalibrated, frames))
    assert slam.disparity_offset_px == pytest.approx(-error_px, abs=0.03)
    assert worst_error_m(slam.trajectory(), true_poses) < 0.08  # uncorrected, it is over half a metre


def test_poses_come_out_for_the_rig(frames, true_poses):
    rig_from_left = shifted(x=-1.5, z=0.4)
    slam, results = track(frames, camera=replace(CAMERA, rig_from_left=rig_from_left))
    expected = rig_from_left @ true_poses @ se3.invert(rig_from_left)
    assert worst_error_m(expected, true_poses) > 1.0
    assert worst_error_m(slam.trajectory(), expected) < 0.05
    assert worst_error_m(np.array([result.pose for result in results]), expected) < 0.05


def test_a_frontend_whose_descriptors_change_length_is_refused(frames):
    class Shrinking:
        metric, length = "hamming", 40

        def extract(self, image):
            features, self.length = Orb().extract(image), self.length - 8
            return Features(features.xy, features.descriptors[:, : self.length])

    with pytest.raises(InputError, match="Shrinking changed the length"):
        track(frames[:2], Shrinking())


def test_a_refused_frame_leaves_the_slam_as_it_was(frames):
    slam, _ = track(frames[:3])
    frame = frames[3]
    for arguments, cause in [
        ((frame.left, frame.right[:, :-1], 0.3), "640x240 but the right one is 639x240"),
        ((frame.left[:-1], frame.right[:-1], 0.3), "640x239, but the first was 640x240"),
        ((frame.left / 255, frame.right, 0.3), "left image must be uint8"),
        ((frame.left, None, 0.3), "right image must be uint8"),
        ((frame.left, frame.right, float("nan")), "must be a finite number"),
    ]:
        with pytest.raises(InputError, match=cause):
            slam.track(*arguments)
    slam.track(frame.left, frame.right, frame.timestamp)
    assert np.array_equal(slam.trajectory(), track(frames[:4])[0].trajectory())


def test_the_map_counts_its_views_and_reuses_culled_rows(frames):
    world = track(frames)[0]._mapper.map
    ids = np.concatenate([seen.ids for seen in world.observations])
    assert np.array_equal(np.bincount(ids, minlength=len(world.views)), world.views)
    assert all(len(np.unique(seen.ids)) == len(seen.ids) for seen in world.observations)
    assert np.count_nonzero(world.views) > 0.85 * ids.max()
