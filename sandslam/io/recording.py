"""What a loader is, and what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from sandslam.arrays import Array, Deferred, Indices, Matrix
from sandslam.errors import InputError, blamed_on
from sandslam.geometry.rectification import Rig
from sandslam.io.trajectory import Trajectory
from sandslam.settings import InputSettings


@dataclass(frozen=True)
class Shot:
    """A stereo pair that has not been decoded yet."""

    number: int
    timestamp: float
    """In seconds."""
    decode: Callable[[], tuple[Array | Deferred, Array | Deferred]]
    """Gives the raw left and right image: 8 or 16 bits, grey (H, W) or RGB (H, W, 3). It runs on any thread."""
    name: str = ""
    """What messages call it."""

    def images(self) -> tuple[Array | Deferred, Array | Deferred]:
        """`decode`, with any fault in it named."""
        with blamed_on(culprit := f"{self.name or f'frame {self.number}'}: the loader"):
            left, right = self.decode()
            for image in (left, right):
                if (
                    image.dtype not in (np.uint8, np.uint16)
                    or len(image.shape) < 2
                    or image.shape[2:] not in ((), (3,))
                ):
                    raise InputError(f"{culprit} gave {image.dtype} {image.shape}, not 8 or 16 bits in grey or RGB")
        return left, right


@dataclass(frozen=True)
class Stream:
    """Shots that can only be read in order. Each pass starts again, or for a live camera goes on."""

    read: Callable[[], Iterator[Shot]]
    count: int | None = None
    """As far as it is known before reading."""
    is_live: bool = False

    def __iter__(self) -> Iterator[Shot]:
        with blamed_on("the loader"):
            yield from self.read()


@dataclass(frozen=True)
class Lidar:
    scans: dict[int, Path]
    """By frame number."""
    rig_from_lidar: Matrix


@dataclass
class Recording:
    path: Path
    shots: list[Shot] | Stream
    calib: list[str] | Rig = field(default_factory=list)
    """The calibration that came with it: its files, or ready."""
    truth: Path | Callable[[], Trajectory | None] | None = None
    """The ground truth that came with it: its file, or a function that gives the left camera's."""
    left_out: list[str] = field(default_factory=list)
    """Images that have no partner or are not there. A stream adds to it while it is read."""
    dropped: int = 0
    """By a live camera, so far."""
    files: Iterable[Path] = ()
    """All that it reads, so that a comparison notices a change."""
    is_rectified: bool = False
    """Whether the images are known to have been rectified by their calibration already."""
    may_slip: bool = False
    """Whether one camera may have lost a frame with no trace in its stamps, so that the end needs checking too."""
    may_skip: bool = False
    """Whether the times read so far have a gap that the frames' numbers do not count."""
    all_numbers: Indices | None = None
    """Of the frames that either camera has, which a file with one row a frame may go by."""
    kitti_camera: int = 0
    lidar: Callable[[], Lidar | None] = lambda: None


class Loader(Protocol):
    """One kind of input. Plug-ins are asked before the built-in loaders."""

    def recognises(self, path: Path, settings: InputSettings) -> bool:
        """By a quick look."""

    def open(self, path: Path, settings: InputSettings) -> Recording: ...
