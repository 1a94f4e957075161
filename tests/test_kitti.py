import re
import shutil
import struct

import cv2
import numpy as np
import pytest
from helpers import worst_error_m
from recordings import raw_pairs, raw_rig

import sandslam
from sandslam import InputError, open_sequence
from sandslam.synthetic import CAMERA, lap


def projection(x_m, z_m=0.0):
    """The line for a camera that stands at (x, 0, z) in camera 0's frame."""
    return " ".join(map(str, (CAMERA.matrix @ np.column_stack([np.eye(3), [-x_m, 0, -z_m]])).ravel()))


def same_input(a, b):
    return (
        a.camera.intrinsics == b.camera.intrinsics
        and np.array_equal(a.timestamps, b.timestamps)
        and np.array_equal(a.truth().poses, b.truth().poses)
    )


@pytest.fixture
def raw_drive(scratch_drive, tmp_path):
    drive = tmp_path / "2011_09_26" / "2011_09_26_drive_0001_sync"
    for camera in (0, 1):
        shutil.copytree(scratch_drive / f"image_{camera}", drive / f"image_0{camera}" / "data")
    stamps = "".join(f"2011-09-26 13:04:{10 + frame / 8:012.9f}\n" for frame in range(40))
    (drive / "image_00" / "timestamps.txt").write_text(stamps)
    (drive.parent / "calib_cam_to_cam.txt").write_text(
        f"calib_time: 09-Jan 13:57\nS_rect_00: 640 240\nP_rect_00: {projection(0)}\nP_rect_01: {projection(0.5)}"
    )
    return drive


@pytest.mark.parametrize("inside", ["", "image_0", "image_1", "image_0/.."])
def test_the_sequence_or_any_image_folder_may_be_named(drive, inside):
    sequence = open_sequence(f"{drive}/{inside}")
    assert (sequence.path, len(sequence), sequence.camera.intrinsics) == (drive, 40, CAMERA.intrinsics)
    assert np.array_equal(sequence[3].right, cv2.imread(str(drive / "image_1" / "000003.png"), 0))


@pytest.mark.parametrize("inside", ["", "image_00", "image_01/data"])
def test_a_raw_drive_or_any_image_folder_may_be_named(raw_drive, inside):
    sequence = open_sequence(raw_drive / inside)
    assert (len(sequence), sequence.camera.intrinsics, sequence.truth()) == (40, CAMERA.intrinsics, None)
    assert np.allclose(sequence.timestamps, np.arange(40) / 8)


def test_a_raw_calibration_is_found_where_its_own_download_unpacks(raw_drive, tmp_path):
    apart = tmp_path / "2011_09_26_calib" / "2011_09_26"
    apart.mkdir(parents=True)
    shutil.move(raw_drive.parent / "calib_cam_to_cam.txt", apart)
    assert open_sequence(raw_drive).camera.baseline_m == 0.5


def test_a_raw_drive_of_another_size_is_refused(raw_drive):
    calibration = raw_drive.parent / "calib_cam_to_cam.txt"
    calibration.write_text(calibration.read_text().replace("640 240", "600 200"))
    with pytest.raises(InputError, match="another image size: 600x200, but the images are 640x240"):
        open_sequence(raw_drive)


def test_an_unrectified_raw_drive_gives_poses_for_the_rectified_camera_0(raw_drive, true_poses):
    rig, turn = raw_rig(), cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
    for number, pair in enumerate(raw_pairs(rig, lap(12))):
        for camera, image in enumerate(pair):
            cv2.imwrite(str(raw_drive / f"image_0{camera}/data/{number:06d}.png"), image)
    lines = {"R_rect_00": turn}
    for camera, lens, motion in ((0, rig.left, np.eye(4)), (1, rig.right, rig.right_from_left)):
        parts = {"S": rig.size, "K": lens.matrix, "D": lens.distortion, "R": motion[:3, :3], "T": motion[:3, 3]}
        lines |= {f"{name}_0{camera}": value for name, value in parts.items()}
    with (raw_drive.parent / "calib_cam_to_cam.txt").open("a") as file:
        file.writelines(f"\n{name}: {' '.join(map(str, np.ravel(value)))}" for name, value in lines.items())
    poses = sandslam.run(raw_drive, frames=":12").poses
    assert np.abs(poses[:, :3, 3] - true_poses[:12, :3, 3] @ turn.T).max() < 0.05


def test_a_frame_that_one_side_lacks_is_left_out_with_its_time_and_truth(scratch_drive):
    (scratch_drive / "image_1" / "000005.png").unlink()
    run = sandslam.run(scratch_drive, frames=":10")
    assert np.allclose(run.timestamps, 0.1 * np.r_[:5, 6:11])
    assert run.left_out == [f"{scratch_drive / 'image_0' / '000005.png'} has no partner"]
    assert run.metrics["rpe_max_m"] < 0.01


def test_colour_cameras_give_poses_for_camera_0(scratch_drive, true_poses):
    for grey, colour in ((0, 2), (1, 3)):
        folder = (scratch_drive / f"image_{grey}").rename(scratch_drive / f"image_{colour}")
        for image in folder.iterdir():
            cv2.imwrite(str(image), cv2.imread(str(image)))
    lines = [projection(0), projection(0.7), projection(-2.0, 0.3), projection(-1.5, 0.3)]
    (scratch_drive / "calib.txt").write_text("".join(f"P{i}: {line}\n" for i, line in enumerate(lines)))
    sequence = open_sequence(scratch_drive)
    assert sequence[0].left.shape == (240, 640, 3)
    assert sequence.camera.baseline_m == pytest.approx(0.5)
    camera_0_in_2 = np.array([2.0, 0.0, -0.3, 1.0])
    expected = true_poses.copy()
    expected[:, :, 3] = true_poses @ camera_0_in_2 - camera_0_in_2
    assert worst_error_m(sandslam.run(scratch_drive).poses, expected) < 0.05


def test_grey_is_preferred_unless_a_colour_folder_is_named(scratch_drive):
    for grey, colour in ((0, 2), (1, 3)):
        (scratch_drive / f"image_{colour}").symlink_to(f"image_{grey}")
    with (scratch_drive / "calib.txt").open("a") as calibration:
        calibration.write(f"P2: {projection(-0.1)}\nP3: {projection(0.3)}\n")
    assert open_sequence(scratch_drive).camera.baseline_m == pytest.approx(0.5)
    assert open_sequence(scratch_drive / "image_3").camera.baseline_m == pytest.approx(0.4)


def test_a_partial_download_gets_the_matching_times_and_truth(scratch_drive, tmp_path):
    for image in scratch_drive.glob("image_?/*.png"):
        if not 10 <= int(image.stem) < 25 or int(image.stem) == 17:
            image.unlink()
    (tmp_path / "sequences").mkdir()
    (tmp_path / "poses").mkdir()
    sequence = scratch_drive.rename(tmp_path / "sequences" / "03")
    (sequence / "poses.txt").rename(tmp_path / "poses" / "03.txt")
    run = sandslam.run(sequence)
    assert np.allclose(run.timestamps, 0.1 * np.r_[10:17, 18:25])
    assert run.metrics["poses"] == 14
    assert run.metrics["rpe_max_m"] < 0.01


def test_times_and_truth_are_optional_and_stray_files_are_ignored(scratch_drive):
    (scratch_drive / "times.txt").unlink()
    (scratch_drive / "poses.txt").unlink()
    for stray in (".DS_Store", "._000001.png", "Thumbs.db", "000001 copy.png"):
        (scratch_drive / "image_0" / stray).write_text("stray")
    run = sandslam.run(scratch_drive, frames="0:6")
    assert np.allclose(run.timestamps, 0.1 * np.arange(6))
    assert run.metrics is None


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# saved by me\n\n" + text.replace("\n", "  \n\n"),
        lambda text: text.replace(" ", "\t").rstrip(),
        lambda text: "a title\n" + re.sub(r"(?<!:) ", ", ", text),
        lambda text: re.sub(r"P\d: ", "", text).replace(" ", ";"),
    ],
)
def test_text_files_as_people_save_them_read_the_same(drive, scratch_drive, resave):
    for file in scratch_drive.glob("*.txt"):
        file.write_bytes(resave(file.read_text()).encode())
    assert same_input(open_sequence(scratch_drive), open_sequence(drive))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("calib.txt", "", "has no line 'P0"),
        ("calib.txt", f"P0: {projection(0)}", "has no line 'P1"),
        ("calib.txt", f"P0: {projection(0)}\nP1: 1 2 3", "line 2: P1 has 3 numbers instead of 12"),
        ("calib.txt", f"P0: {projection(0)}\nP1: {projection(np.nan)}", "line 2: P1 holds NaN"),
        ("calib.txt", f"P0: {projection(0)}\nP1: {projection(-0.5)}", "swapped"),
        ("calib.txt", f"P0: {projection(0)}\nP1: {projection(0)}", "baseline must be positive"),
        ("calib.txt", f"P0: {projection(0)}\nP1: {projection(1).replace('319', '330')}", "not a rectified pair"),
        ("calib.txt", f"P0: {projection(0)}\nP1: {projection(1)}\nP1: {projection(2)}", "P1 is given again"),
        ("calib.txt", f"P0: {projection(0).replace('.', ',')}", "write decimals with a point"),
        ("calib.txt", f"P0: {'0 ' * 12}\nP1: {'0 ' * 12}", "P0 is not a projection"),
        ("calib.txt", "0" * 2**21, "past the limit of 1 MB"),
        ("times.txt", "0\n0.1\n", "has 2 rows, but the images are numbered up to 39"),
        ("times.txt", "0\n0.1\n0.1\n", "line 3: the time is repeated or out of order"),
        ("times.txt", "0,0\n0,1\n", "2 numbers a row"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_broken_text_file_is_named_with_its_cause(scratch_drive, name, text, cause):
    (scratch_drive / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        open_sequence(scratch_drive)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.write_bytes(b""), "corrupt"),
        (lambda file: file.write_bytes(file.read_bytes()[:5000]), "cut short"),
        (lambda file: file.write_bytes((data := file.read_bytes())[:-99] + b"??" + data[-97:]), "corrupt"),
        (lambda file: file.write_bytes(file.read_bytes()[:16] + struct.pack(">II", 10**5, 10**5) * 2), "megapixels"),
    ],
)
@pytest.mark.parametrize("side", ["image_0", "image_1"])
def test_a_broken_image_is_named_and_never_shifts_the_pairing(scratch_drive, frames, side, damage, cause):
    damage(scratch_drive / side / "000005.png")
    sequence = open_sequence(scratch_drive)
    with pytest.raises(InputError, match=rf"{side}.000005\.png: .*{cause}"):
        sequence[5]
    assert np.array_equal([sequence[6].left, sequence[6].right], [frames[6].left, frames[6].right])


def test_resized_images_under_their_old_calibration_are_refused(scratch_drive):
    for image in scratch_drive.glob("image_?/000000.png"):
        cv2.imwrite(str(image), cv2.imread(str(image))[::2, ::2])
    with pytest.raises(InputError, match=r"its centre is at \(320, 110\), but the images are 320x120"):
        open_sequence(scratch_drive)[0]


def test_truth_need_only_reach_as_far_as_the_chosen_frames(scratch_drive):
    poses = scratch_drive / "poses.txt"
    poses.write_text("".join(poses.read_text().splitlines(keepends=True)[:12]))
    assert sandslam.run(scratch_drive, frames="4:10").metrics["rpe_max_m"] < 0.01
    with pytest.raises(InputError, match="has 12 rows, but the images are numbered up to 15"):
        open_sequence(scratch_drive, frames="4:16").truth()


def test_wrong_folders_are_explained(scratch_drive, tmp_path):
    with pytest.raises(InputError, match="nowhere: no such folder"):
        open_sequence(tmp_path / "nowhere")
    with pytest.raises(InputError, match="is not a KITTI"):
        open_sequence(scratch_drive / "calib.txt")
    with pytest.raises(InputError, match=f"name one sequence, such as {re.escape(str(scratch_drive))}"):
        open_sequence(tmp_path)
    (scratch_drive / "calib.txt").rename(tmp_path / "elsewhere.txt")
    with pytest.raises(InputError, match=r"calib\.txt: no such file"):
        open_sequence(scratch_drive)
    assert len(open_sequence(scratch_drive, calib=tmp_path / "elsewhere.txt")) == 40
    shutil.rmtree(scratch_drive / "image_1")
    with pytest.raises(InputError, match="image_1: no such folder"):
        open_sequence(scratch_drive)


@pytest.mark.parametrize(("folder", "baseline_m"), [("kitti-unlabelled", 0.53715), ("kitti-without-tr", 0.53715)])
def test_real_users_calibrations_load(real_data, folder, baseline_m):
    camera = sandslam.load_calibration(real_data / "calibrations" / folder, (1226, 370)).camera
    assert camera.baseline_m == pytest.approx(baseline_m, abs=1e-5)
