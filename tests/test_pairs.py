"""Correspondences: each kind must show the same thing in both images."""

import shutil

import cv2
import numpy as np
import pytest
from helpers import generators
from hypothesis import given

from sandslam import InputError
from sandslam.geometry import se3
from sandslam.learning.pairs.augment import random_crops
from sandslam.learning.pairs.depth import lidar_disparity, stereo_disparity
from sandslam.learning.pairs.pair import Pair, inside, known_pixels
from sandslam.learning.pairs.sources import find_sources
from sandslam.synthetic import CAMERA


def agreement(pair, shift=(0, 0)):
    """The correlation of the images' fine detail at the matches."""
    details = (image - cv2.blur(image.astype(np.float32), (9, 9)) for image in (pair.first, pair.second))
    points = pair.first_xy, pair.second_xy + np.float32(shift)
    values = [
        cv2.remap(detail, xy[None], None, cv2.INTER_LINEAR)[0] for detail, xy in zip(details, points, strict=True)
    ]
    return np.corrcoef(values)[0, 1]


def assert_exact(pair, at_least=0.8):
    assert len(pair.first_xy) > 1000
    assert agreement(pair) > max(at_least, *(agreement(pair, shift) for shift in ((1, 0), (-1, 0), (0, 1), (0, -1))))


def kinds(sources):
    return [(source.kind, source.labelled) for source in sources]


@pytest.fixture
def scenes(drive, tmp_path):
    for side in ("image_0", "image_1"):
        (tmp_path / "training" / side).mkdir(parents=True)
        for instant in (10, 11):
            shutil.copy(drive / side / f"0000{instant}.png", tmp_path / "training" / side / f"000000_{instant}.png")
    return tmp_path


def test_a_bare_sequence_labels_itself_without_its_ground_truth(scratch_drive):
    (scratch_drive / "poses.txt").write_text("not to be read")
    sources = find_sources([f"{scratch_drive}@10:14"], gaps=(3,))
    assert kinds(sources) == [("stereo", False), ("temporal", False), *[("stereo", False)] * 3]
    for source in sources[:2]:
        assert_exact(source.read())


def test_scenes_of_two_instants_label_themselves_without_a_calibration(scenes):
    sources = find_sources([scenes], gaps=())
    assert kinds(sources) == [("stereo", False), ("temporal", False)]
    for source in sources:
        assert_exact(source.read())


def test_disparity_and_flow_files_are_read_as_kitti_writes_them(scenes):
    root = scenes / "training"
    first = cv2.imread(str(root / "image_0/000000_10.png"), 0)
    cv2.imwrite(str(root / "image_1/000000_10.png"), np.roll(first, -7, axis=1))
    cv2.imwrite(str(root / "image_0/000000_11.png"), np.roll(first, (-3, 5), axis=(0, 1)))
    (root / "image_1/000000_11.png").unlink()
    known = np.indices(first.shape).sum(axis=0) % 3 == 0
    valid_v_u = np.where(known[..., None], [1, 2**15 - 3 * 64, 2**15 + 5 * 64], 0)  # OpenCV writes blue first
    for folder, labels in (("disp_noc", 7 * 256 * known), ("flow_noc", valid_v_u)):
        (root / folder).mkdir()
        cv2.imwrite(str(root / folder / "000000_10.png"), labels.astype(np.uint16))
    sources = find_sources([root], gaps=())
    assert kinds(sources) == [("stereo", True), ("temporal", True)]
    for source, step in zip(sources, ([-7, 0], [5, -3]), strict=True):
        pair = source.read()
        assert (pair.second_xy - pair.first_xy == step).all()
        assert_exact(pair)
    cv2.imwrite(str(root / "disp_noc/000000_10.png"), np.ones((9, 9), np.uint16))
    with pytest.raises(InputError, match=r"000000_10.png: has the shape \(9, 9\)"):
        sources[0].read()


def test_lidar_and_true_poses_give_correspondences(scratch_drive, frames):
    camera_from_lidar = se3.compose(np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]), np.array([0.0, -0.08, -0.3]))
    with (scratch_drive / "calib.txt").open("a") as calibration:
        calibration.write("Tr: " + " ".join(map(str, camera_from_lidar[:3].ravel())))
    (scratch_drive / "velodyne").mkdir()
    for frame in frames[5:8]:
        disparity = stereo_disparity(frame.left, frame.right) * (np.arange(240) % 4 == 0)[:, None]
        points = CAMERA.triangulate(known_pixels(disparity > 0), disparity[disparity > 0])
        scan = np.column_stack([se3.transform(se3.invert(camera_from_lidar), points), np.zeros(len(points))])
        np.vstack([scan, -scan]).astype("<f4").tofile(scratch_drive / "velodyne" / f"{frame.number:06d}.bin")
    sources = find_sources([f"{scratch_drive}@5:8"], gaps=(2,))
    assert kinds(sources)[:2] == [("stereo", True), ("temporal", True)]
    for source in sources[:2]:
        assert_exact(source.read())


def test_lidar_points_that_the_camera_cannot_see_are_dropped(tmp_path, frames):
    points = CAMERA.triangulate(np.array([[100.0, 100], [102, 101], [300, 100]]), np.array([30.0, 5, 5]))
    np.column_stack([points, np.zeros(3)]).astype("<f4").tofile(tmp_path / "scan.bin")
    disparity = lidar_disparity(tmp_path / "scan.bin", CAMERA, np.eye(4), frames[0].left)
    assert known_pixels(disparity > 0).tolist() == [[100, 100], [300, 100]]


def test_real_disparity_gives_correspondences(real_data):
    (source,) = find_sources([f"{real_data / 'kitti-stereo-2012'}@0:1"], gaps=())
    assert_exact(source.read(), at_least=0.4)


@given(generators)
def test_augmentation_moves_the_matches_with_the_images_and_off_their_rows(frames, rng):
    image = cv2.GaussianBlur(frames[0].left, (5, 5), 1.0) // 2
    xy = rng.uniform(0, [639, 239], (20_000, 2))
    pair = random_crops(Pair.in_view(image, image, xy, xy), (161, 129), rng)
    assert pair.first.shape == pair.second.shape == (129, 161)
    assert inside(pair.first_xy, pair.first).all()
    assert inside(pair.second_xy, pair.second).all()
    assert agreement(pair) > max(agreement(pair, (2, 0)), agreement(pair, (0, 2)))
    assert np.abs(pair.first_xy - pair.second_xy)[:, 1].max() > 1
