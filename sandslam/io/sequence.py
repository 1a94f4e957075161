"""A stereo sequence on disk, read one frame at a time."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, overload

from sandslam.arrays import Array, Indices, Vector
from sandslam.errors import InputError
from sandslam.geometry.camera import StereoCamera
from sandslam.io.images import read_png
from sandslam.io.trajectory import Trajectory


@dataclass(frozen=True)
class Frame:
    left: Array
    right: Array
    """uint8, grey (H, W) or RGB (H, W, 3)"""
    timestamp: float
    number: int
    """As in the images' names."""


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
    image_size: tuple[int, int] | None = None
    """The width and height that the calibration is for; where it does not say, the first frame's."""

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
        self.image_size = self.image_size or read_png(self.pairs[0][0]).shape[1::-1]
        image = read_png(path)
        if image.shape[1::-1] != self.image_size:
            sizes = ("x".join(map(str, size or ())) for size in (image.shape[1::-1], self.image_size))
            raise InputError(f"{path}: is {next(sizes)}, but this sequence's rectified images are {next(sizes)}")
        return image


def parse_slice(text: str) -> slice:
    """A:B or A:B:STEP, as in Python."""
    try:
        bounds = [int(part) if part.strip() else None for part in text.split(":")]
    except ValueError:
        bounds = []
    if len(bounds) not in (2, 3) or bounds[2:] == [0]:
        raise InputError(f"frames {text!r}: expected A:B or A:B:STEP, such as 0:500, 100: or ::2")
    return slice(*bounds)
