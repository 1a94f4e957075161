"""Pairs from the layout of KITTI's stereo and flow benchmarks: scenes of two instants, NNNNNN_10.png and _11.png."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.geometry.camera import StereoCamera
from sandslam.geometry.rectification import Rectifier
from sandslam.io.calibration.kitti import KittiCalibration
from sandslam.io.images import read_image, read_png16
from sandslam.learning.pairs.depth import stereo_disparity, stereo_pair, temporal_pair
from sandslam.learning.pairs.pair import Pair, Source, known_pixels
from sandslam.slam import Slam

CAMERA_FOLDERS = (("image_0", "image_1"), ("image_2", "image_3"), ("colored_0", "colored_1"))
DISPARITY_FOLDERS = ("disp_noc", "disp_noc_0")
FLOW_FOLDER = "flow_noc"


def holds_scenes(root: Path) -> bool:
    return any(any((root / left).glob("*_10.png")) for left, _ in CAMERA_FOLDERS)


def scene_sources(root: Path, chosen: slice) -> Iterator[Source]:
    """From a scene's disparity and flow where it has them, and else from its images alone."""
    folders = next(pair for pair in CAMERA_FOLDERS if any((root / pair[0]).glob("*_10.png")))
    first_lefts = sorted(file for file in (root / folders[0]).glob("*_10.png") if file.stem[:-3].isdecimal())
    for first_left in first_lefts[chosen]:
        number, source = first_left.stem[:-3], partial(Source, scene=str(first_left))
        now, then = ([root / folder / f"{number}_{instant}.png" for folder in folders] for instant in (10, 11))
        disparity = next((file for name in DISPARITY_FOLDERS if (file := root / name / now[0].name).exists()), None)
        flow = root / FLOW_FOLDER / now[0].name
        if disparity:
            yield source("stereo", labelled=True, read=partial(_by_disparity, now, disparity))
        if flow.exists():
            yield source("temporal", labelled=True, read=partial(_by_flow, now[0], then[0], flow))
        has_two_pairs = all(file.exists() for file in now + then)
        if has_two_pairs or not (disparity or flow.exists()):
            yield source("stereo", labelled=False, read=partial(_by_stereo, then if has_two_pairs else now))
        if has_two_pairs and not flow.exists():
            calibration, left_camera = root / "calib" / f"{number}.txt", 0 if folders[0] == "image_0" else 2
            yield source("temporal", labelled=False, read=partial(_by_tracking, now, then, calibration, left_camera))


def _labels(path: Path, image: Array, channels: tuple[int, ...]) -> Array:
    labels = read_png16(path)
    if labels.shape != image.shape[:2] + channels:
        raise InputError(f"{path}: has the shape {labels.shape}, but its image needs {image.shape[:2] + channels}")
    return labels.astype(np.float32)


def _by_disparity(images: list[Path], disparity: Path) -> Pair:
    left, right = map(read_image, images)
    return stereo_pair(left, right, _labels(disparity, left, ()) / 256.0)


def _by_flow(first_file: Path, second_file: Path, flow_file: Path) -> Pair:
    first = read_image(first_file)
    flow = _labels(flow_file, first, (3,))
    xy = known_pixels(known := flow[:, :, 2] > 0)
    return Pair.in_view(first, read_image(second_file), xy, xy + (flow[known][:, :2] - 2**15) / 64.0)


def _by_stereo(images: list[Path]) -> Pair:
    left, right = map(read_image, images)
    return stereo_pair(left, right, stereo_disparity(left, right))


def _by_tracking(now: list[Path], then: list[Path], calibration: Path, left_camera: int) -> Pair:
    instants = [[read_image(file) for file in files] for files in (now, then)]
    height, width = instants[0][0].shape[:2]
    # One step's depth and motion come from the same intrinsics, whose errors nearly cancel: KITTI's rough ones do.
    camera = StereoCamera(0.58 * width, 0.58 * width, 0.49 * width, 0.48 * height, 0.54)
    if calibration.exists():
        camera = Rectifier(KittiCalibration(calibration).rig(left_camera, None), (width, height)).camera
    slam = Slam(camera, threads=1)
    last = [slam.track(left, right, float(time)) for time, (left, right) in enumerate(instants)][-1]
    first, second = (stereo_disparity(left, right) * bool(last.inliers) for left, right in instants)
    motion = se3.invert(slam.trajectory()[1] @ camera.rig_from_left) @ camera.rig_from_left
    return temporal_pair(camera, (instants[0][0], instants[1][0]), (first, second), motion)
