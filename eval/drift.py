"""The KITTI devkit's drift: the error of the motion over segments of fixed length, per length."""

import math
from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Indices, Mask, Matrices, Vector
from sandslam.geometry import se3


@dataclass(frozen=True)
class Segments:
    lengths_m: tuple[float, ...]
    start_every: int


DEVKIT = Segments((100, 200, 300, 400, 500, 600, 700, 800), start_every=10)
SHORT = Segments((20, 40), start_every=1)
SPEED_STEP_M_S = 2.0


@dataclass(frozen=True)
class SegmentErrors:
    """A row for each segment that fits into the path."""

    starts: Indices
    ends: Indices
    lengths_m: Vector
    percent: Vector
    deg_per_100m: Vector

    def by_length(self) -> dict[float, Mask]:
        return {float(length): self.lengths_m == length for length in np.unique(self.lengths_m)}

    def by_speed(self, timestamps: Vector) -> dict[float, Mask]:
        """In km/h. As in the devkit, a group takes all within one step of its speed, and needs three segments."""
        speeds = self.lengths_m / np.abs(timestamps[self.ends] - timestamps[self.starts])
        fastest = speeds.max(initial=0.0)
        step = SPEED_STEP_M_S if 4.0 < fastest < 100.0 else fastest / 8.0
        groups = {3.6 * step * n: np.abs(speeds - step * n) < step for n in range(1, 51)}
        return {speed: members for speed, members in groups.items() if members.sum() > 2}


def travelled_m(poses: Matrices) -> Vector:
    """(N,) the distance along the path to each pose."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).cumsum()])


def segments_for(path_m: float) -> Segments:
    """The devkit's or, for a path that would hold under three of its lengths, the same shrunk by powers of ten."""
    shrink = 10.0 ** min(math.floor(math.log10(path_m / DEVKIT.lengths_m[2])), 0)
    return DEVKIT if shrink == 1.0 else Segments(tuple(shrink * length for length in DEVKIT.lengths_m), start_every=1)


def segment_errors(estimate: Matrices, truth: Matrices, segments: Segments) -> SegmentErrors:
    along = travelled_m(truth)
    starts, lengths = np.meshgrid(np.arange(0, len(truth), segments.start_every), segments.lengths_m)
    ends = np.searchsorted(along, along[starts] + lengths, side="right")
    fits = ends < len(truth)
    starts, ends, lengths = starts[fits], ends[fits], lengths[fits]
    errors = np.linalg.solve(*(np.linalg.solve(poses[starts], poses[ends]) for poses in (estimate, truth)))
    translation, rotation = np.linalg.norm(errors[:, :3, 3], axis=1), np.degrees(se3.angle_rad(errors))
    return SegmentErrors(starts, ends, lengths, 100.0 * translation / lengths, 100.0 * rotation / lengths)


def drift(estimate: Matrices, truth: Matrices, segments: Segments) -> tuple[float, float] | tuple[None, None]:
    """Mean translation error in percent and rotation error in degrees per 100 m; None if the path is too short."""
    errors = segment_errors(estimate, truth, segments)
    return (float(errors.percent.mean()), float(errors.deg_per_100m.mean())) if len(errors.starts) else (None, None)
