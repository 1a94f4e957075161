"""The KITTI devkit's drift: the error of the motion over segments of fixed length, per length."""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Matrices, Vector
from sandslam.geometry import se3


@dataclass(frozen=True)
class Segments:
    lengths_m: tuple[float, ...]
    start_every: int


DEVKIT = Segments((100, 200, 300, 400, 500, 600, 700, 800), start_every=10)
SHORT = Segments((20, 40), start_every=1)


def travelled_m(poses: Matrices) -> Vector:
    """(N,) the distance along the path to each pose."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).cumsum()])


def drift(estimate: Matrices, truth: Matrices, segments: Segments) -> tuple[float, float] | tuple[None, None]:
    """Mean translation error in percent and rotation error in degrees per 100 m; None if the path is too short."""
    along = travelled_m(truth)
    starts, lengths = np.meshgrid(np.arange(0, len(truth), segments.start_every), segments.lengths_m)
    ends = np.searchsorted(along, along[starts] + lengths, side="right")
    fits = ends < len(truth)
    if not fits.any():
        return None, None
    starts, ends, lengths = starts[fits], ends[fits], lengths[fits]
    errors = np.linalg.solve(*(np.linalg.solve(poses[starts], poses[ends]) for poses in (estimate, truth)))
    translation, rotation = np.linalg.norm(errors[:, :3, 3], axis=1), np.degrees(se3.angle_rad(errors))
    return 100.0 * float(np.mean(translation / lengths)), 100.0 * float(np.mean(rotation / lengths))
