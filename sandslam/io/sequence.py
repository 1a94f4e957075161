"""A stereo sequence on disk, read one frame at a time."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, overload

from sandslam.arrays import Array, Indices, Matrix, Vector
from sandslam.errors import InputError
from sandslam.geometry.camera import StereoCamera
from sandslam.io.images import read_png
from sandslam.io.trajectory import Trajectory

FARTHEST_OFF_CENTRE = 0.2
"""As a share of the width. Resized images under their old calibration would give a wrong scale."""


@dataclass(frozen=True)
class Frame:
    left: Array
    right: Array
    """uint8, grey (H, W) or RGB (H, W, 3)"""
    timestamp: float
    number: int
    """As in the images' names."""


@dataclass(frozen=True)
class Lidar:
    scans: dict[int, Path]
    """By frame number."""
    rig_from_lidar: Matrix


@dataclass
class Sequence:
    """Iterate over it or index it for frames; slice it for a shorter sequence. Reading is safe from any thread."""

    path: Path
    camera: StereoCamera
    pairs: list[tuple[Path, Path]]
    frame_numbers: Indices
    timestamps: Vector
    truth: Callable[[], Trajectory | None]
    """Reads the ground truth that lies beside the images, if any does."""
    lidar: Callable[[], Lidar | None]
    """Finds any Velodyne scans, which only training uses."""
    files: list[Path]
    """All that it reads, the ground truth included."""
    image_size: tuple[int, int] | None = None
    """The width and height that the calibration is for, where it says."""

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[Frame]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Frame | Self:
        if isinstance(index, slice):
            part = copy.copy(self)
            part.pairs, part.frame_numbers = self.pairs[index], self.frame_numbers[index]
            part.timestamps = self.timestamps[index]
            return part
        left, right = map(self._read, self.pairs[index])
        return Frame(left, right, float(self.timestamps[index]), int(self.frame_numbers[index]))

    def _read(self, path: Path) -> Array:
        image, (width, height) = read_png(path), self.image_size or self._first_size
        size = f"{path}: is {image.shape[1]}x{image.shape[0]}"
        if image.shape[:2] != (height, width):
            expected = "the calibration's rectified images are" if self.image_size else f"{self.pairs[0][0]} is"
            raise InputError(f"{size}, but {expected} {width}x{height}")
        if abs(self.camera.cx / width - 0.5) > FARTHEST_OFF_CENTRE:
            raise InputError(
                f"{size}, but the calibration has its centre at column {self.camera.cx:.0f}: is it for another size?"
            )
        return image

    @cached_property
    def _first_size(self) -> tuple[int, int]:
        height, width = read_png(self.pairs[0][0]).shape[:2]
        return width, height


def parse_slice(text: str) -> slice:
    """A:B or A:B:STEP, as in Python."""
    try:
        bounds = [int(part) if part.strip() else None for part in text.split(":")]
    except ValueError:
        bounds = []
    if len(bounds) not in (2, 3) or bounds[2:] == [0]:
        raise InputError(f"frames {text!r}: expected A:B or A:B:STEP, such as 0:500, 100: or ::2")
    return slice(*bounds)
