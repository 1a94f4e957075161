"""Images with poses: the Cambridge Landmarks layout, a sandslam run, or a sequence."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from sandslam.arrays import Array, Matrices, Matrix
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.io import run_folder
from sandslam.io.config import load_settings
from sandslam.io.images import read_image
from sandslam.io.opening import open_input, open_sequence
from sandslam.io.sequence import Sequence, parse_slice
from sandslam.io.text import TABLE_MB, content_lines, is_heading, parse_numbers, read_text, split_fields
from sandslam.learning.data import LIST_SUFFIXES, chosen_inputs, sequence_or
from sandslam.learning.pairs.sequences import own_poses_of, true_poses_of
from sandslam.learning.pictures import grey_views, resized
from sandslam.results import Status

FARTHEST_M = 100_000.0
"""From the median camera. Lists of Cambridge Landmarks have a few rows where reconstruction failed."""
LARGEST = 1e100
"""Its square is still finite."""


@dataclass(frozen=True)
class Posed:
    images: list[Array]
    """All of one size, grey or RGB."""
    poses: Matrices

    def part(self, rows: Array) -> "Posed":
        return Posed([self.images[row] for row in rows], self.poses[rows])


def open_posed(data: Iterable[str | Path], split: str, size: tuple[int, int] | int) -> Posed:
    """All must share one world frame. `split` is train or test. A `size` in pixels keeps the first image's shape."""
    images, poses, untied = [], [], set[Path]()
    for path, bounds in (inputs := chosen_inputs(data)):
        for image, pose in _read(path, bounds, split, untied):
            if isinstance(size, int):
                width, height = np.array(image.shape[1::-1]) * (size / image.shape[0] / image.shape[1]) ** 0.5
                size = max(round(width), 32), max(round(height), 32)
            images.append(resized(image, size))
            poses.append(pose)
    names = ", ".join(str(path) for path, _ in inputs)
    if not images:
        raise InputError(f"{names}: the data select no images that have a pose")
    positions = np.array(poses)[:, :3, 3]
    is_sane = np.linalg.norm(positions - np.quantile(positions, 0.5, axis=0, method="lower"), axis=1) < FARTHEST_M
    if not is_sane.any():
        raise InputError(f"{names}: the cameras lie over {FARTHEST_M / 1000:g} km apart")
    return Posed(images, np.array(poses)).part(np.flatnonzero(is_sane))


def _read(path: Path, bounds: str, split: str, untied: set[Path]) -> Iterator[tuple[Array, Matrix]]:
    """`untied` gathers the inputs whose world frame is just where each happened to start."""
    listed = path if path.suffix.lower() in LIST_SUFFIXES else path / f"dataset_{split}.txt"
    if listed == path or any(path.glob("dataset_t*.txt")):
        return ((read_image(file), pose) for file, pose in list(_cambridge(listed))[parse_slice(bounds)])
    if (path / run_folder.SUMMARY).is_file():
        return _frames(*_run(path, parse_slice(bounds)), both_sides=split == "train")
    sequence = sequence_or(path, bounds, "a run's folder or a Cambridge Landmarks one")
    if (true_poses := true_poses_of(sequence)) is not None:
        return _frames(sequence, dict(zip(sequence.frame_numbers, true_poses, strict=True)), split == "train")
    untied.add(path.resolve())
    if len(untied) > 1:
        raise InputError(f"{path}: has no true poses to tie it to the other data: run each with --localize in one map")
    whole = open_sequence(path)  # any slice of it must have the same world frame
    frames = zip(whole.frame_numbers, *own_poses_of(whole), strict=True)
    return _frames(sequence, {number: pose for number, pose, is_lost in frames if not is_lost}, split == "train")


def _frames(sequence: Sequence, poses: Mapping[int, Matrix], both_sides: bool) -> Iterator[tuple[Array, Matrix]]:
    """The right camera shows what a pass a little to one side will."""
    rig_from_left, baseline = sequence.camera.rig_from_left, np.array([sequence.camera.baseline_m, 0.0, 0.0])
    to_right = rig_from_left @ se3.compose(np.eye(3), baseline) @ se3.invert(rig_from_left)
    for number, sides in grey_views(sequence, poses, both_sides):
        yield from zip(sides, (poses[number], poses[number] @ to_right), strict=False)


def _cambridge(listed: Path) -> Iterator[tuple[Path, Matrix]]:
    """Below a heading: an image, the camera's position, and the quaternion W P Q R that turns the world into it."""
    lines = dropwhile(lambda numbered: is_heading(numbered[1]), content_lines(read_text(listed, TABLE_MB)))
    for number, line in lines:
        fields = split_fields(line)
        values = np.array(parse_numbers(" ".join(fields[-7:]), f"{listed}, line {number}") if len(fields) > 7 else [])
        if len(values) != 7 or not (np.abs(values) < LARGEST).all() or abs(np.linalg.norm(values[3:]) - 1.0) > 0.01:
            raise InputError(f"{listed}, line {number}: expected an image, X Y Z, and a unit quaternion W P Q R")
        rotation = Rotation.from_quat(np.roll(values[3:], -1)).as_matrix().T
        yield listed.parent / " ".join(fields[:-7]).replace("\\", "/"), se3.compose(rotation, values[:3])


def _run(folder: Path, chosen: slice) -> tuple[Sequence, dict[int, Matrix]]:
    """The run's input is opened again. Lost frames have no pose to learn."""
    stored, settings = run_folder.read(folder), load_settings(folder / "config.yaml")
    source = Path(stored.summary["input"])
    is_left_video = settings.input.left and source == source.parent / settings.input.left
    sequence = open_input(source.parent if is_left_video else source, settings.input.model_copy(update={"masks": None}))
    assert stored.trajectory.frame_numbers is not None
    frames = list(zip(stored.trajectory.frame_numbers.tolist(), stored.trajectory.poses, stored.statuses, strict=True))
    poses = {number: pose for number, pose, status in frames[chosen] if status is not Status.LOST}
    if sequence.is_live:
        raise InputError(f"{folder}: is a live camera's run, whose images were not kept")
    return sequence, poses
