"""The rectified stereo rig."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sandslam.arrays import Array, Intrinsics, Matrix
from sandslam.errors import InputError
from sandslam.geometry import se3

SMALLEST_DISPARITY_PX = 0.01


@dataclass(frozen=True, eq=False)
class StereoCamera:
    """Two pinhole cameras with the same intrinsics, the right one `baseline_m` along the left one's x axis."""

    fx: float
    fy: float
    cx: float
    cy: float
    baseline_m: float
    rig_from_left: Matrix = field(default_factory=lambda: np.eye(4), repr=False)
    """Poses are reported for the rig's frame: the left camera itself, or camera 0 for KITTI's colour pair."""

    def __post_init__(self) -> None:
        if not np.isfinite(self.intrinsics).all():
            raise InputError("the calibration holds a value that is not a finite number")
        if min(self.fx, self.fy) <= 0:
            raise InputError(f"the focal length must be positive, not {min(self.fx, self.fy):g}")
        if self.baseline_m <= 0:
            raise InputError(f"the baseline must be positive, not {self.baseline_m:g} m: are left and right swapped?")

    @property
    def intrinsics(self) -> Intrinsics:
        """The form that kernels take."""
        return float(self.fx), float(self.fy), float(self.cx), float(self.cy), float(self.fx * self.baseline_m)

    @property
    def farthest_m(self) -> float:
        """The depth that stands in for infinity."""
        return self.fx * self.baseline_m / SMALLEST_DISPARITY_PX

    @property
    def matrix(self) -> Matrix:
        """(3, 3)"""
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    def for_rig(self, poses: Array) -> Array:
        """(..., 4, 4) poses of the left camera, from where it started -> the same for the rig."""
        return np.asarray(self.rig_from_left @ poses @ self._left_from_rig)

    def covariance_for_rig(self, covariance: Matrix) -> Matrix:
        return np.asarray(self._rig_adjoint @ covariance @ self._rig_adjoint.T)

    @cached_property
    def _left_from_rig(self) -> Matrix:
        return se3.invert(self.rig_from_left)

    @cached_property
    def _rig_adjoint(self) -> Matrix:
        return se3.adjoint(self.rig_from_left)

    def project(self, points: Matrix) -> Matrix:
        """(N, 3) points in the left camera's frame -> (N, 3) column, row and disparity."""
        x, y, z = points.T
        return np.column_stack([self.fx * x / z + self.cx, self.fy * y / z + self.cy, self.fx * self.baseline_m / z])

    def triangulate(self, xy: Array, disparity: Array) -> Matrix:
        """(N, 2) pixels and (N,) disparities -> (N, 3) points in the left camera's frame."""
        z = self.fx * self.baseline_m / np.maximum(disparity, SMALLEST_DISPARITY_PX)
        return np.column_stack([(xy[:, 0] - self.cx) * z / self.fx, (xy[:, 1] - self.cy) * z / self.fy, z])
