"""Two folders of images."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from sandslam.arrays import Vector
from sandslam.errors import InputError
from sandslam.io.calibration import find_calibration
from sandslam.io.loaders.pairing import FilePairs, pair_folders
from sandslam.io.loaders.rows import read_times, rows_for
from sandslam.io.recording import Recording
from sandslam.io.sequence import parse_slice
from sandslam.settings import InputSettings

USUAL_NAMES = (
    ("left", "right"), ("image_l", "image_r"), ("image_left", "image_right"), ("left_images", "right_images"),
    ("cam0", "cam1"), ("l", "r"),
)  # fmt: skip
TRUTH_NAMES = ("poses.txt", "groundtruth.txt")


class Folders:
    """Two image folders, such as left and right, or named with --left and --right."""

    def recognises(self, path: Path, settings: InputSettings) -> bool:
        return bool(settings.left or settings.right or _usual(path))

    def open(self, path: Path, settings: InputSettings) -> Recording:
        folders = named_sides(path, settings) or _usual(path)
        if not folders:
            raise InputError(f"{path}: holds no folders such as left and right: name them with --left and --right")
        left, right = (folder / "data" if (folder / "data").is_dir() else folder for folder in folders)
        times = first_file(path / name for name in ("times.txt", "timestamps.txt"))
        recording = from_files(path, pair_folders(left, right, settings.max_skew_s), times, settings)
        recording.calib = [] if settings.calib else find_calibration(path)
        recording.truth = first_file(path / name for name in TRUTH_NAMES)
        return recording


def from_files(
    path: Path,
    pairs: FilePairs,
    times: Path | None,
    settings: InputSettings,
    read: Callable[[Path], Vector] = read_times,
) -> Recording:
    """Times come from the images' names, or else a file, or else the frame rate."""
    timestamps = pairs.numbers / settings.fps if pairs.stamps is None else pairs.stamps
    if times and pairs.stamps is None:
        listed, chosen = read(times), parse_slice(settings.frames)  # the file need not reach the other frames
        timestamps = np.full(len(pairs.numbers), np.nan)
        timestamps[chosen] = listed[rows_for(pairs.numbers[chosen], pairs.all_numbers, len(listed), times)]
    files = [*chain.from_iterable(pairs.files), *filter(None, [times])]
    return Recording(path, pairs.shots(timestamps), left_out=pairs.left_out, files=files, all_numbers=pairs.all_numbers)


def named_sides(path: Path, settings: InputSettings) -> list[Path]:
    """--left and --right, which may be relative to the input."""
    if bool(settings.left) != bool(settings.right):
        raise InputError("--left and --right go together")
    return [path / side for side in (settings.left, settings.right) if side]


def first_file(candidates: Iterable[Path]) -> Path | None:
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _usual(path: Path) -> list[Path]:
    inside = {folder.name.lower(): folder for folder in path.glob("*") if folder.is_dir()}
    return next(([inside[left], inside[right]] for left, right in USUAL_NAMES if {left, right} <= inside.keys()), [])
