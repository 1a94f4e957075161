import json
from functools import partial
from itertools import accumulate, pairwise, product

import numpy as np
import pytest
from evo import main_ape, main_rpe
from evo.core.metrics import PoseRelation, Unit
from evo.core.trajectory import PosePath3D
from helpers import generators, random_poses, shifted
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

from sandslam import InputError, Trajectory
from sandslam.eval import drift, evaluate
from sandslam.geometry import se3
from sandslam.io.trajectory import kitti_text
from sandslam.synthetic import lap

LOOP = lap()
LINE = np.array([shifted(z=1.001 * step) for step in range(300)])


def scaled(poses, scale):
    return se3.compose(poses[:, :3, :3], scale * poses[:, :3, 3])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("00_orbslam2.txt", (0.6997, 0.2533, 1.303, 0.0281)), ("00_sptam.txt", (1.4870, 0.5577, 3.738, 0.0349))],
)
def test_published_trajectories_get_their_known_scores(real_data, cli, name, expected):
    done = cli("eval", real_data / "published-trajectories" / name, real_data / "kitti-odometry/poses/00.txt", "--json")
    scores, keys = json.loads(done.stdout), ("drift_percent", "drift_deg_per_100m", "ape_rmse_m", "rpe_rmse_m")
    assert tuple(round(scores[key], digits) for key, digits in zip(keys, (4, 4, 3, 4), strict=True)) == expected


def test_a_real_indexed_file_is_matched_by_its_index(real_data):
    estimate = real_data / "published-trajectories" / "09_monocular_indexed.txt"
    truth = real_data / "kitti-odometry/poses/09.txt"
    rows = [np.loadtxt(estimate)[:, 1:].reshape(-1, 3, 4), np.loadtxt(truth)[2:].reshape(-1, 3, 4)]
    by_hand = evaluate(*(se3.compose(each[:, :, :3], each[:, :, 3]) for each in rows), alignment="sim3")
    assert evaluate(estimate, truth, alignment="sim3") == pytest.approx(by_hand)


@pytest.mark.parametrize(
    ("alignment", "flags"),
    [
        ("none", {}),
        ("origin", {"align_origin": True}),
        ("se3", {"align": True}),
        ("sim3", {"align": True, "correct_scale": True}),
    ],
)
@pytest.mark.parametrize(("delta", "unit", "evo_unit"), [(1, "frames", Unit.frames), (5.0, "metres", Unit.meters)])
def test_scores_equal_those_of_evos_own_commands(alignment, flags, delta, unit, evo_unit):
    rng = np.random.default_rng(0)
    estimate = random_poses(rng, 1) @ scaled(LOOP @ random_poses(rng, len(LOOP), 0.01, 0.05), 1.1)
    scores = evaluate(estimate, LOOP, alignment=alignment, rpe_delta=delta, rpe_unit=unit)
    assert scores["alignment"] == alignment
    for suffix, relation in (("m", PoseRelation.translation_part), ("deg", PoseRelation.rotation_angle_deg)):
        for name, command in (("ape", main_ape.ape), ("rpe", partial(main_rpe.rpe, delta=delta, delta_unit=evo_unit))):
            paths = (PosePath3D(poses_se3=list(poses.copy())) for poses in (LOOP, estimate))
            expected = command(*paths, relation, **flags).stats
            assert scores[f"{name}_rmse_{suffix}"] == pytest.approx(expected["rmse"])


@settings(max_examples=10)
@given(generators)
@pytest.mark.parametrize("truth", [LOOP, LINE, LINE[[0] * 5], LINE[:2]], ids=["loop", "line", "still", "two poses"])
def test_the_truth_in_another_frame_scores_zero(truth, rng):
    scores = evaluate(random_poses(rng, 1) @ truth, random_poses(rng, 1) @ truth)
    assert max(scores[key] for key in ("ape_max_m", "ape_max_deg", "rpe_max_m", "rpe_max_deg")) < 1e-3


def wandering(rng, count=150):
    return np.array(list(accumulate(random_poses(rng, count, 0.05, 0.1) @ shifted(z=1.5), np.matmul)))


@settings(max_examples=10)
@given(generators)
def test_drift_is_the_devkits_loop_over_segments(rng):
    truth = wandering(rng)
    estimate, errors = truth @ random_poses(rng, len(truth), 0.01, 0.2), []
    along = [0.0, *accumulate(np.linalg.norm(b[:3, 3] - a[:3, 3]) for a, b in pairwise(truth))]
    for first, length in product(range(0, len(truth), 10), range(100, 900, 100)):
        if last := next((frame for frame, at in enumerate(along) if at > along[first] + length), None):
            ours, theirs = (np.linalg.inv(poses[first]) @ poses[last] for poses in (estimate, truth))
            error = np.linalg.inv(ours) @ theirs
            turn_deg = np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())
            errors.append((100 * np.linalg.norm(error[:3, 3]) / length, 100 * turn_deg / length))
    assert drift.drift(estimate, truth, drift.DEVKIT) == pytest.approx(np.mean(errors, axis=0))


@settings(max_examples=10)
@given(generators)
def test_no_score_depends_on_the_frames_and_a_freer_alignment_never_fits_worse(rng):
    truth = wandering(rng, 80)
    estimate = scaled(truth @ random_poses(rng, len(truth), 0.01, 0.2), rng.uniform(0.8, 1.2))
    moved = evaluate(random_poses(rng, 1) @ estimate, random_poses(rng, 1) @ truth)
    assert moved == pytest.approx(evaluate(estimate, truth))
    origin, rigid, similar = (evaluate(estimate, truth, alignment=a)["ape_rmse_m"] for a in ("origin", "se3", "sim3"))
    assert origin >= rigid >= similar > 0


def test_a_straight_path_gets_the_right_answer():
    estimate = random_poses(np.random.default_rng(0), 1) @ scaled(LINE, 1.02)
    scores = evaluate(estimate, LINE)
    assert scores["straight_path"]
    assert scores["ape_rmse_m"] == pytest.approx(0.02 * LINE[:, 2, 3].std())
    assert scores["drift_percent"] == pytest.approx(2.002)
    assert scores["short_drift_percent"] == pytest.approx(2.002)
    with_scale = evaluate(estimate, LINE, alignment="sim3")
    assert (with_scale["scale"], with_scale["ape_max_m"]) == pytest.approx((1 / 1.02, 0.0), abs=1e-6)


def test_noise_on_a_nearly_straight_path_does_not_roll_the_orientations():
    rng = np.random.default_rng(0)
    assert evaluate(*(LINE @ random_poses(rng, 300, 0.0, 0.02) for _ in range(2)))["ape_max_deg"] < 0.05


def test_rotation_drift_is_in_degrees_per_100_m():
    rolls = Rotation.from_rotvec(np.outer(0.003 * LINE[:, 2, 3], [0, 0, 1]), degrees=True).as_matrix()
    assert drift.drift(se3.compose(rolls, LINE[:, :3, 3]), LINE, drift.DEVKIT) == pytest.approx((0, 0.3003), abs=1e-6)


def test_scores_that_the_path_is_too_short_for_are_null():
    scores = evaluate(LINE[:90], LINE[:90], rpe_delta=100, rpe_unit="metres")
    assert (scores["drift_percent"], scores["rpe_rmse_m"], scores["short_drift_percent"]) == (None, None, 0.0)


def test_trajectories_with_times_are_matched_by_time():
    stamps = 1e9 + np.arange(180) / 20
    estimate = Trajectory(LOOP, stamps + 0.004)[::-3]
    scores = evaluate(estimate, Trajectory(LOOP, stamps)[30:])
    assert (scores["poses"], scores["unmatched_poses"]) == (50, 10)
    assert scores["ape_max_m"] < 1e-9
    with pytest.raises(InputError, match=r"0 poses within 0.01 s .* span 1000000000.* and 0.000 to 8.950 s"):
        evaluate(estimate, Trajectory(LOOP, stamps - 1e9))


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((LOOP, LOOP[:50]), {}, "has 180 poses and the truth has 50"),
        ((LOOP[:1], LOOP[:1]), {}, "needs 2 or more"),
        ((LOOP[:, :3], LOOP), {}, r"\(N, 4, 4\)"),
        ((LOOP[[0] * 180], LOOP), {"alignment": "sim3"}, "never moves"),
        ((LOOP, LOOP), {"alignment": "SE3"}, "unknown alignment"),
        ((LOOP, LOOP), {"rpe_delta": 1.5}, "whole number of frames"),
    ],
)
def test_what_cannot_be_scored_is_explained(arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(*arguments, **options)


def test_an_array_of_poses_is_held_to_what_a_file_is():
    poses = np.tile(np.eye(4), (5, 1, 1))
    poses[:, 2, 3] = np.arange(5)
    with pytest.raises(InputError, match=r"the estimate, pose 1: .* last row"):
        evaluate(poses.mT, poses)
    with pytest.raises(InputError, match="the truth, pose 0: its 3x3 part is not a rotation"):
        evaluate(poses, poses @ np.diag([1.0, 1.0, -1.0, 1.0]))


def test_unequal_lengths_are_not_guessed_at_and_the_hint_works(cli, tmp_path):
    (tmp_path / "part.txt").write_text(kitti_text(LOOP[20:70]))
    (tmp_path / "all.txt").write_text(kitti_text(LOOP))
    refused = cli("eval", "part.txt", "all.txt")
    assert refused.returncode == 1
    assert "part.txt has 50 poses and all.txt has 180" in refused.stderr
    assert "--frames" in refused.stderr
    shown = cli("eval", "part.txt", "all.txt", "--frames", "20:70", "--align", "origin").stdout
    assert "0.000 m, 0.000 deg (aligned at the origin)" in shown


def test_chosen_rows_of_an_indexed_truth_pair_off_with_a_plain_estimate(cli, tmp_path):
    (tmp_path / "part.txt").write_text(kitti_text(LOOP[:120:2]))
    (tmp_path / "all.txt").write_text("".join(f"{i} {kitti_text(LOOP[i : i + 1])}" for i in range(180)))
    scores = json.loads(cli("eval", "part.txt", "all.txt", "--frames", "0:120:2", "--json").stdout)
    assert (scores["poses"], round(scores["ape_max_m"], 6)) == (60, 0)
