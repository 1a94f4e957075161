"""The same drive, stored in every way, and the ways in which that goes wrong."""

import json
import os
import signal
import threading
import time

import cv2
import imagecodecs
import numpy as np
import pytest
from helpers import generators, worst_error_m
from hypothesis import given
from recordings import raw_pairs, raw_rig, write_bag, write_folders, write_video

import sandslam
from sandslam import InputError, open_sequence
from sandslam.geometry import se3
from sandslam.io.images import decode_raw
from sandslam.io.loaders.pairing import pair_by_time
from sandslam.io.png import parse_plain
from sandslam.io.trajectory import tum_text
from sandslam.synthetic import CAMERA, lap

COUNT = 12
TYPED = "f=380,cx=319.5,cy=109.5,baseline=0.5"


@pytest.fixture(scope="module")
def pairs(frames):
    return [(frame.left, frame.right) for frame in frames[:COUNT]]


def assert_holds(sequence, pairs, kept=range(COUNT)):
    found = [[image if image.ndim == 2 else image[..., 0] for image in (frame.left, frame.right)] for frame in sequence]
    assert np.array_equal(found, [pairs[index] for index in kept])


@pytest.mark.parametrize(
    ("sides", "name", "convert"),
    [
        (("left", "right"), "{n}.png", None),
        (("image_l", "image_r"), "frame é {n}.pgm", None),
        (("Cam0", "Cam1"), "{side}_{n:03d}.PNG", lambda image: image.astype(np.uint16) * 257),
        (("left", "right"), "take2-{n}-{side}.pgm", lambda image: image.astype(np.uint16) << 4),
        (("left", "right"), "14036365{n:02d}000000000.png", lambda image: np.dstack([image] * 4)),
    ],
)
def test_image_folders_in_natural_order(pairs, tmp_path, sides, name, convert):
    write_folders(tmp_path, pairs, sides, name, convert)
    for stray in (".DS_Store", "._1.png", "notes.txt"):
        (tmp_path / sides[0] / stray).write_text("stray")
    assert_holds(open_sequence(tmp_path, TYPED), pairs)

    (tmp_path / sides[1] / name.format(n=3, side=sides[1])).unlink()
    sequence = open_sequence(tmp_path, TYPED)
    assert_holds(sequence, pairs, np.r_[:3, 4:COUNT])
    assert sequence.frame_numbers[3] == 4
    assert ["has no partner" in note for note in sequence.recording.left_out] == [True]


@pytest.mark.parametrize(
    ("left", "right", "period_s"),
    [
        ("imgL{n}", "imgR{n}", 0.1),
        ("frame_{n:04d}_0", "frame_{n:04d}_1", 0.1),
        ("4711-{n}", "815-{n}", 0.1),
        ("20240131120000{n:02d}0", None, 0.1),
        ("1700000000_{n:02d}0000000", None, 0.01),
        ("50{n:02d}0000000", None, 0.01),
        ("1700000000{n:02d}0", None, 0.01),
    ],
)
def test_names_as_cameras_write_them_give_pairs_numbers_and_times(pairs, tmp_path, left, right, period_s):
    for side, pattern, missing in (("left", left, 3), ("right", right or left, 6)):
        (tmp_path / side).mkdir()
        cv2.imwrite(str(tmp_path / side / "mask.png"), pairs[0][0])
        for n in set(range(COUNT)) - {missing}:
            cv2.imwrite(str(tmp_path / side / f"{pattern.format(n=n)}.png"), pairs[n][side == "right"])
    sequence, kept = open_sequence(tmp_path, TYPED), np.r_[:3, 4:6, 7:COUNT]
    assert_holds(sequence, pairs, kept)
    assert np.array_equal(sequence.frame_numbers, kept)
    assert np.allclose(sequence.timestamps - sequence.timestamps[0], period_s * kept, atol=1e-6)


def test_named_sides_are_the_inputs_own_first(pairs, tmp_path, monkeypatch):
    write_folders(tmp_path, pairs[:2], ("a", "b"))
    write_folders(tmp_path / "other", pairs[:5], ("a", "b"))
    monkeypatch.chdir(tmp_path)
    assert len(open_sequence("other", TYPED, left="a", right="b")) == 5
    assert sandslam.run("other", calib=TYPED, left="other/a", right="other/b").settings.input.left == "a"


def test_two_videos_that_slip_apart_are_refused(pairs, tmp_path):
    write_video(tmp_path / "l.avi", [left for left, _ in pairs])
    write_video(tmp_path / "r.avi", [right for _, right in pairs[:4] + pairs[5:]])
    with pytest.raises(InputError, match="out of step by the end"):
        sandslam.run(tmp_path, calib=TYPED, left="l.avi", right="r.avi")


def test_named_folders_of_jpegs_with_two_calibration_files(cli, pairs, tmp_path, true_poses):
    write_folders(tmp_path, pairs, ("a b", "c"), "{n}.jpg")
    (tmp_path / "one.yaml").write_text("f: 380\ncx: 319.5\ncy: 109.5")
    (tmp_path / "two.yaml").write_text("baseline: 500")
    options = ["--left", "a b", "--right", "c", "--calib", "one.yaml", "two.yaml", "--out", "out"]
    assert "--calib-unit m|cm|mm" in cli("run", *options).stderr
    assert cli("run", *options, "--calib-unit", "mm").returncode == 0
    poses = sandslam.read_trajectory(tmp_path / "out/trajectory.txt").poses
    assert worst_error_m(poses, true_poses[:COUNT]) < 0.03
    assert np.allclose(sandslam.run(tmp_path, config=tmp_path / "out/config.yaml").poses, poses)

    (tmp_path / "c/4.jpg").write_bytes((tmp_path / "c/4.jpg").read_bytes()[:-3000])
    with pytest.raises(InputError, match=r"4\.jpg: corrupt, cut short"):
        sandslam.run(tmp_path, config=tmp_path / "out/config.yaml")


@pytest.mark.parametrize("name", ["ros1.bag", "ros2", "drive é.mkv"])
def test_bags_and_video_give_the_trajectory_of_the_images(drive, pairs, tmp_path, name):
    if name.endswith(".mkv"):
        write_video(tmp_path / name, map(np.hstack, pairs))
    else:
        write_bag(tmp_path / name, pairs, CAMERA)
    run = sandslam.run(tmp_path / name, calib=TYPED if name.endswith(".mkv") else None, truth=drive / "poses.txt")
    assert np.allclose(run.poses, sandslam.run(drive, frames=f":{COUNT}").poses, atol=1e-6)
    assert run.metrics["poses"] == COUNT
    assert_holds(open_sequence(tmp_path / name, TYPED, frames="3:9:2"), pairs, [3, 5, 7])
    with pytest.raises(InputError, match="only be read forwards"):
        open_sequence(tmp_path / name, TYPED, frames="::-1")


def test_two_videos_of_unequal_length(pairs, tmp_path):
    write_video(tmp_path / "l.avi", [left for left, _ in pairs])
    write_video(tmp_path / "r.avi", [right for _, right in pairs[:-2]])
    sequence = open_sequence(tmp_path, TYPED, left="l.avi", right="r.avi")
    assert_holds(sequence, pairs, range(COUNT - 2))
    assert len(sequence.recording.left_out) == 2


def test_a_video_that_is_cut_short_keeps_its_poses_and_says_so(frames, tmp_path):
    write_video(video := tmp_path / "cut.mkv", [np.hstack([frame.left, frame.right]) for frame in frames[:30]])
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut short after 1\d of its 30 frames"):
        sandslam.run(video, tmp_path / "out", calib=TYPED)
    assert 10 < json.loads((tmp_path / "out/run.json").read_text())["frames"] < 20


@pytest.mark.parametrize("encoding", ["mono16", "bgr8", "png"])
def test_a_bags_images_are_paired_by_stamp(pairs, tmp_path, encoding):
    write_bag(tmp_path / "my.bag", pairs, CAMERA, encoding=encoding, missing={(0, 2), (1, 7)}, skew_s=0.002)
    sequence = open_sequence(tmp_path / "my.bag")
    assert_holds(sequence, pairs, kept := np.r_[:2, 3:7, 8:COUNT])
    assert np.array_equal(sequence.frame_numbers, kept)
    assert (sequence.camera.intrinsics, len(sequence.recording.left_out)) == (CAMERA.intrinsics, 2)


def test_what_is_wrong_with_a_bag_is_named(pairs, tmp_path):
    write_bag(bag := tmp_path / "my.bag", pairs, CAMERA, names=("/a", "/b"), skew_s=0.03)
    with pytest.raises(
        InputError, match="choose with --left and --right; its image topics are /a/image_raw, /b/image_raw"
    ):
        open_sequence(bag)
    with pytest.raises(InputError, match="synchronised"):
        open_sequence(bag, left="/a/image_raw", right="b/image_raw")
    assert_holds(open_sequence(bag, left="/a/image_raw", right="/b/image_raw", max_skew_s=0.04), pairs)
    bag.write_bytes(bag.read_bytes()[:100_000])
    with pytest.raises(InputError, match=r"my\.bag: is corrupt, cut short"):
        open_sequence(bag)


@given(generators)
def test_pairing_by_time_never_shifts_whatever_is_missing_or_late(rng):
    present, delays = rng.random((2, 50)) < 0.8, rng.uniform(0, 0.5, 2)
    present[:, 25] = True
    period_s = rng.choice([0.001, 0.05])
    present[:, :3] = True
    arrivals = [(side, period_s * (n + rng.uniform(0, 0.06)), n) for side, n in zip(*np.nonzero(present), strict=True)]
    arrivals.sort(key=lambda each: each[1] + delays[each[0]])
    left_out = []
    paired = [[number, *pair] for number, _, *pair in pair_by_time(arrivals, 0.004, left_out, "here")]
    numbers = present.any(axis=0).cumsum() - 1
    assert paired == [[numbers[n], n, n] for n in np.flatnonzero(present.all(axis=0))]
    assert len(left_out) == np.count_nonzero(present[0] != present[1])


@pytest.mark.parametrize("fisheye", [False, True], ids=["euroc", "tum-vi"])
def test_raw_images_give_the_physical_cameras_poses_and_body_truth_is_moved_to_it(tmp_path, fisheye):
    rig, poses, body_from_left = raw_rig(fisheye), lap(COUNT), se3.exp(np.array([0.3, -0.2, 0.5, 1.0, 0.2, -0.5]))
    write_folders(
        home := tmp_path / "mav0", raw_pairs(rig, poses), ("cam0/data", "cam1/data"), "14036365{n:02d}000000000.png"
    )
    (home / "cam0/data.csv").write_text("#timestamp [ns],filename\r\n5,5.png\r\n")
    chain = ""
    for n, (lens, pose) in enumerate(
        [(rig.left, body_from_left), (rig.right, body_from_left @ se3.invert(rig.right_from_left))]
    ):
        shared = f"intrinsics: {lens.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()}, resolution: {list(rig.size)}"
        coefficients = lens.distortion[:4].tolist()
        chain += f"cam{n}: {{{shared}, distortion_model: equidistant, distortion_coeffs: {coefficients},"
        chain += f" T_cam_imu: {se3.invert(pose).tolist()}}}\n"
        if not fisheye:
            (home / f"cam{n}/sensor.yaml").write_text(
                f"{{{shared}, distortion_coefficients: {coefficients}, T_BS: {pose.tolist()}}}"
            )
    for folder in ("dso", "mav0/mocap0"):
        (tmp_path / folder).mkdir()
    (tmp_path / "dso/camchain.yaml").write_text(chain)
    (home / "mocap0/data.csv").write_text(
        tum_text(poses @ se3.invert(body_from_left), 1403636500.003 + np.arange(COUNT))
    )

    run = sandslam.run(tmp_path, tmp_path / "out")
    assert worst_error_m(run.poses, se3.invert(poses[0]) @ poses) < 0.04
    assert (run.metrics["poses"], run.metrics["rpe_max_m"] < 0.015) == (COUNT, True)
    assert run.left_out == [f"{home / 'cam0/data/5.png'} is listed, but absent"]
    assert np.allclose(
        open_sequence(tmp_path, truth=tmp_path / "out/truth-of-camera.tum").truth().poses, poses, atol=1e-6
    )


def test_a_loader_plugs_in(drive, tmp_path):
    (tmp_path / "mine.py").write_text(f"""
import sandslam
class Mine:
    def recognises(self, path, settings): return path.suffix == ".mine"
    def open(self, path, settings):
        frames = sandslam.open_sequence({str(drive)!r})[:4]
        shots = (sandslam.Shot(f.number, f.timestamp, lambda f=f: (f.left, f.right)) for f in frames)
        return sandslam.Recording(path, list(shots), [{TYPED!r}])
""")
    (listing := tmp_path / "mine-1.dist-info").mkdir()
    (listing / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (listing / "entry_points.txt").write_text("[sandslam.loaders]\nmine = mine:Mine\nbroken = absent:Loader\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        assert (len(sandslam.run("a.mine").poses), len(open_sequence(drive))) == (4, 40)
        with pytest.raises(InputError, match="The loader broken is broken"):
            open_sequence(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_live_camera_drops_old_frames_writes_as_it_goes_and_ends_on_ctrl_c(frames, tmp_path):
    os.mkfifo(pipe := tmp_path / "camera")
    wanted, lines = threading.Semaphore(0), []

    def film():
        with pipe.open("wb", buffering=0) as stream:
            stream.write(b"YUV4MPEG2 W1280 H240 F10:1 Ip A1:1 Cmono\n")
            for frame in frames * 10:
                stream.write(b"FRAME\n" + np.hstack([frame.left, frame.right]).tobytes())
                if wanted.acquire(timeout=0.05):
                    return

    def dawdle(done, _):
        lines.append(len((tmp_path / "out/live.tum").read_text().splitlines()))
        time.sleep(0.4 * (done == 2))
        if done == 6:
            signal.raise_signal(signal.SIGINT)

    sandslam.Slam(CAMERA)
    (camera := threading.Thread(target=film, daemon=True)).start()
    run = sandslam.run(pipe, tmp_path / "out", calib=TYPED, progress=dawdle)
    wanted.release()
    camera.join()
    assert (len(run.poses), run.failure, lines[:3]) == (6, None, [0, 1, 2])
    assert run.dropped_frames >= np.sum(np.diff(run.frame_numbers) - 1) > 0


def test_a_camera_that_is_not_there_is_named():
    with pytest.raises(InputError, match="camera:97: no such camera"):
        open_sequence("camera:97", TYPED)


@given(generators)
def test_plain_pngs_decode_as_libpng_does_under_every_filter(rng):
    image = rng.integers(0, rng.choice([8, 256]), [*rng.integers(1, 20, 2), *[3] * rng.integers(2)], np.uint8)
    data = imagecodecs.png_encode(image, filter=int(rng.choice([8, 16, 32, 64, 128, 248])))
    assert np.array_equal(parse_plain(data).decode(), image)
    damaged = bytearray(data)
    damaged[rng.integers(len(data))] ^= 1 << rng.integers(8)
    try:
        assert np.array_equal(decode_raw(bytes(damaged), "it", later=True), image)
    except InputError as error:
        assert str(error).startswith("it: ")  # noqa: PT017 - either outcome is right


def test_an_image_of_another_size_is_named(scratch_drive):
    cv2.imwrite(str(scratch_drive / "image_1/000005.png"), np.zeros((200, 640), np.uint8))
    with pytest.raises(InputError, match=r"000005\.png: the right image is 640x200, but the first was 640x240"):
        open_sequence(scratch_drive)[5]
