"""Finding the parts of a KITTI odometry sequence or raw drive."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from sandslam.arrays import Indices, Vector
from sandslam.errors import InputError
from sandslam.io.calibration import KittiCalibration
from sandslam.io.kitti_raw import oxts_truth, read_timestamps
from sandslam.io.sequence import Lidar, Sequence, parse_slice
from sandslam.io.text import read_table
from sandslam.io.trajectory import Trajectory, read_trajectory

FRAME_PERIOD_S = 0.1
ODOMETRY_FOLDERS = [f"image_{camera}" for camera in range(4)]
RAW_FOLDERS = [f"image_0{camera}" for camera in range(4)]


def open_sequence(
    path: str | Path, calib: str | Path | None = None, truth: str | Path | None = None, frames: str = ":"
) -> Sequence:
    """Open a KITTI odometry sequence or raw drive, named by its folder or by one of its image folders.

    The grey cameras are used, unless only the colour ones are there or `path` is one of theirs. With `frames`,
    a slice as text, the times and the truth need only reach as far as those frames.
    """
    root, folders, left_camera = _locate(Path(os.path.abspath(path)))  # noqa: PTH100 - links must stay unresolved
    is_raw = folders is RAW_FOLDERS
    left, right = (root / folders[camera] / ("data" if is_raw else "") for camera in (left_camera, left_camera + 1))
    every_number, every_pair = _pairs(left, right)
    numbers, pairs = every_number[chosen := parse_slice(frames)], every_pair[chosen]
    if not pairs:
        raise InputError(f"{root}: frames {frames} selects none of its {len(every_pair)} frames")
    rows_for = partial(_rows_for, every_number, chosen)

    calibration = KittiCalibration(Path(calib) if calib else _find_calibration(root, is_raw), root.parent)
    times_file = left.parent / "timestamps.txt" if is_raw else root / "times.txt"
    if times_file.exists():
        times = read_timestamps(times_file) if is_raw else _read_times(times_file)
        timestamps = times[rows_for(len(times), times_file)]
    else:
        timestamps = FRAME_PERIOD_S * numbers

    homes = [root, root.resolve()]
    beside = [root / "poses.txt", *(home.parent.parent / "poses" / f"{home.name}.txt" for home in homes)]
    truth_file = Path(truth) if truth else _first_file([*beside, root / f"{root.name}.txt"])
    read_truth = (
        partial(_read_truth, truth_file, numbers, rows_for) if truth_file else partial(oxts_truth, root, calibration)
    )
    camera = calibration.stereo_camera(left_camera)
    return Sequence(
        root,
        camera,
        pairs,
        numbers,
        timestamps,
        read_truth,
        partial(_find_lidar, root, calibration),
        [calibration.path, times_file, truth_file or root / "oxts/data", *chain.from_iterable(pairs)],
        calibration.image_size(left_camera),
    )


def _locate(path: Path) -> tuple[Path, list[str], int]:
    """The sequence's folder, what its image folders are called, and which camera is the left one."""
    if not path.is_dir():
        raise InputError(f"{path}: {'is a file: name the sequence folder' if path.exists() else 'no such folder'}")
    named = path.parent if path.name == "data" and path.parent.name in RAW_FOLDERS else path
    for folders in (ODOMETRY_FOLDERS, RAW_FOLDERS):
        if named.name in folders:
            return named.parent, folders, folders.index(named.name) // 2 * 2
        present = [(path / folder).is_dir() for folder in folders]
        if any(present):
            use_grey = all(present[:2]) or not any(present[2:])
            return path, folders, 0 if use_grey else 2
    inside = sorted({found.parent for depth in (1, 2, 3) for found in path.glob("*/" * depth + "image_[02]*")})
    hint = f": name one sequence, such as {inside[0]}" if inside else ""
    raise InputError(f"{path}: holds no KITTI image folders (image_0, image_2, image_00 or image_02){hint}")


def _pairs(left: Path, right: Path) -> tuple[Indices, list[tuple[Path, Path]]]:
    """Pairs go by name. An image that only one side has is reported when its frame is read."""
    names: dict[int, str] = {}
    for folder in (right, left):
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder, and stereo needs both cameras")
        found = {int(image.stem): image.name for image in folder.iterdir() if _is_numbered_png(image)}
        if not found:
            raise InputError(f"{folder}: holds no numbered PNG images, such as 000000.png")
        names |= found
    numbers = sorted(names)
    return np.array(numbers, np.int64), [(left / names[number], right / names[number]) for number in numbers]


def _is_numbered_png(path: Path) -> bool:
    return path.suffix.lower() == ".png" and path.stem.isdecimal() and len(path.stem) <= 12


def _first_file(candidates: Iterable[Path]) -> Path | None:
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _find_calibration(root: Path, is_raw: bool) -> Path:
    candidates = [root / "calib.txt"]
    if is_raw:  # a day's calibration is its own download, and is not always unpacked over the drives
        day = root.name[:10]
        apart = [above / f"{day}_calib" / inner for above in root.parents[:3] for inner in ("", day)]
        candidates = [folder / "calib_cam_to_cam.txt" for folder in (root.parent, root, root.resolve().parent, *apart)]
    if found := _first_file(candidates):
        return found
    raise InputError(f"{candidates[0]}: no such file: put the calibration there, or name it with --calib")


def _read_times(path: Path) -> Vector:
    table = read_table(path)
    if table.rows.shape[1] != 1:
        raise InputError(f"{path}: has {table.rows.shape[1]} numbers a row instead of one time in seconds")
    table.require_ordered("time")
    return table.rows[:, 0]


def _rows_for(every_number: Indices, chosen: slice, rows: int, path: Path) -> Indices:
    """A file has a row for each image that is there or, as after a partial download, for each that could be."""
    numbers = every_number[chosen]
    if rows == len(every_number):
        return np.arange(rows)[chosen]
    if rows > numbers.max():
        return numbers
    raise InputError(f"{path}: has {rows} rows, but the images are numbered up to {numbers.max()}")


def _read_truth(path: Path, numbers: Indices, rows_for: Callable[[int, Path], Indices]) -> Trajectory:
    truth = read_trajectory(path)
    if truth.timestamps is not None or truth.frame_numbers is not None:
        return truth
    return Trajectory(truth.poses[rows_for(len(truth), path)], frame_numbers=numbers, name=truth.name)


def _find_lidar(root: Path, calibration: KittiCalibration) -> Lidar | None:
    files = [file for folder in ("velodyne", "velodyne_points/data") for file in (root / folder).glob("*.bin")]
    scans = {int(file.stem): file for file in files if file.stem.isdecimal()}
    return Lidar(scans, calibration.camera_0_from_lidar()) if scans else None
