"""A stereo rig as it was calibrated, and turning its raw images into those of a `StereoCamera`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from sandslam.arrays import Array, Matrix, Vector
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.geometry.camera import StereoCamera

Size = tuple[int, int]
"""Width and height."""

ZOOMS = np.arange(0.9, 3.0, 0.01)
"""The rectified focal length over the lens's own. A wider view would blur the centre to gain stretched edges."""
ROTATION_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class Lens:
    matrix: Matrix
    """(3, 3)"""
    distortion: Vector = field(default_factory=lambda: np.zeros(4))
    """OpenCV's 4, 5, 8, 12 or 14 coefficients, or a fisheye's k1 to k4."""
    fisheye: bool = False
    """The equidistant model."""

    def __post_init__(self) -> None:
        (fx, _, _), (below, fy, _), last_row = self.matrix
        if min(fx, fy) <= 0.0 or below != 0.0 or list(last_row) != [0.0, 0.0, 1.0]:
            raise InputError("a camera matrix is not 'fx 0 cx 0 fy cy 0 0 1' with positive focal lengths")
        if len(self.distortion) not in ((4,) if self.fisheye else (4, 5, 8, 12, 14)):
            raise InputError(f"this lens model cannot have {len(self.distortion)} distortion coefficients")

    @classmethod
    def of(
        cls, fx: float, fy: float, cx: float, cy: float, distortion: Array | None = None, fisheye: bool = False
    ) -> Self:
        matrix = np.array([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])
        return cls(matrix, np.zeros(4) if distortion is None else distortion, fisheye)

    def project(self, rays: Matrix) -> Matrix:
        """(N, 3) in the camera's frame -> (N, 2) pixels"""
        model, still = cv2.fisheye if self.fisheye else cv2, np.zeros(3)
        return np.reshape(model.projectPoints(rays[None], still, still, self.matrix, self.distortion)[0], (-1, 2))


@dataclass(frozen=True, eq=False)
class Rig:
    left: Lens
    right: Lens
    right_from_left: Matrix
    size: Size | None = None
    """Of the images that it was calibrated on, where that is stated."""
    body_from_left: Matrix | None = None
    """To the frame that ground truth is usually given for: the IMU's."""
    rig_from_left: Matrix = field(default_factory=lambda: np.eye(4))
    """To the frame that poses are reported for."""
    rectified: "Rig | None" = None
    """The rig that the file's own rectification gives, if it has one."""
    unit_is_known: bool = False
    """Whether its lengths are in metres for certain."""

    def __post_init__(self) -> None:
        for motion in (self.right_from_left, self.body_from_left):
            if motion is not None and np.abs(se3.rigid(motion) - motion).max() > ROTATION_TOLERANCE:
                raise InputError("a transform's 3x3 part is not a rotation, or its last row is not 0 0 0 1")

    @classmethod
    def parallel(cls, left: Lens, right: Lens, baseline: float, size: Size | None = None) -> Self:
        return cls(left, right, se3.compose(np.eye(3), np.array([-baseline, 0.0, 0.0])), size)

    @classmethod
    def from_rectification(
        cls, lenses: list[Lens], rotations: list[Matrix], projections: list[Matrix], size: Size | None
    ) -> Self:
        """From OpenCV's R1, R2, P1 and P2, which is all that ROS and ORB-SLAM2 keep of the extrinsics."""
        left, right = (Lens(projection[:, :3]) for projection in projections)
        baseline = projections[0][0, 3] / left.matrix[0, 0] - projections[1][0, 3] / right.matrix[0, 0]
        first, second = (se3.compose(rotation, np.zeros(3)) for rotation in rotations)
        rectified = replace(cls.parallel(left, right, baseline, size), rig_from_left=first.T)
        return cls(lenses[0], lenses[1], second.T @ rectified.right_from_left @ first, size, rectified=rectified)

    @property
    def baseline(self) -> float:
        return float(np.linalg.norm(self.right_from_left[:3, 3]))

    @property
    def is_rectified(self) -> bool:
        has_distortion = any(lens.fisheye or lens.distortion.any() for lens in (self.left, self.right))
        parallel = np.allclose(
            self.right_from_left, self.parallel(self.left, self.right, self.baseline).right_from_left, atol=1e-7
        )
        return parallel and not has_distortion and np.allclose(self.left.matrix, self.right.matrix, atol=1e-2)

    def in_metres(self, unit_m: float) -> Self:
        right_from_left = se3.compose(self.right_from_left[:3, :3], unit_m * self.right_from_left[:3, 3])
        return replace(
            self, right_from_left=right_from_left, rectified=self.rectified and self.rectified.in_metres(unit_m)
        )


class Rectifier:
    """`camera` describes the images that `rectify` returns. They keep their size, and have no empty border."""

    def __init__(self, rig: Rig, size: Size) -> None:
        self.rig, self.size, self.is_needed = rig, size, not rig.is_rectified
        rotation, baseline = se3.nearest_rotation(rig.right_from_left[:3, :3]), rig.right_from_left[:3, 3]
        self._rotations: list[Matrix] = [np.eye(3)] * 2
        self._matrix = rig.left.matrix
        if self.is_needed:
            pinhole = rig.left.matrix, np.zeros(4)  # the rotations do not depend on the lenses
            self._rotations = list(cv2.stereoRectify(*pinhole, *pinhole, size, rotation, baseline[:, None].copy())[:2])
            self._matrix = self._widest_view()
        (fx, _, cx), (_, fy, cy), _ = self._matrix.tolist()
        left_from_rectified = se3.compose(self._rotations[0].T, np.zeros(3))
        self.camera = StereoCamera(fx, fy, cx, cy, rig.baseline, rig.rig_from_left @ left_from_rectified)

    def rectify(self, left: Array, right: Array) -> tuple[Array, Array]:
        return self.rectify_side(0, left), self.rectify_side(1, right)

    def rectify_side(self, side: int, image: Array, blend: bool = True) -> Array:
        """Numbers that stand for classes must not be blended."""
        if image.shape[1::-1] != self.size:
            raise InputError(f"an image is {image.shape[1]}x{image.shape[0]}, not {self.size[0]}x{self.size[1]}")
        how = cv2.INTER_LINEAR if blend else cv2.INTER_NEAREST
        return cv2.remap(image, *self._maps[side], how, borderMode=cv2.BORDER_REPLICATE) if self.is_needed else image

    @cached_property
    def _maps(self) -> list[tuple[Array, Array]]:
        return [
            (cv2.fisheye if lens.fisheye else cv2).initUndistortRectifyMap(
                lens.matrix, lens.distortion, rotation, self._matrix, self.size, cv2.CV_32FC1
            )
            for lens, rotation in zip((self.rig.left, self.rig.right), self._rotations, strict=True)
        ]

    def _widest_view(self) -> Matrix:
        """The shortest focal length at which both cameras see the whole outline of the image."""
        sides = list(zip((self.rig.left, self.rig.right), self._rotations, strict=True))
        last = np.subtract(self.size, 1.0)
        middles = np.array([rotation @ np.linalg.solve(lens.matrix, [*last / 2.0, 1.0]) for lens, rotation in sides])
        middle, steps = np.mean(middles[:, :2] / middles[:, 2:], axis=0), np.linspace(-0.5, 0.5, 9)
        outline = last * np.array([(x, y) for x in steps for y in steps if 0.5 in (abs(x), abs(y))])
        for focal in ZOOMS * np.mean([lens.matrix[[0, 1], [0, 1]] for lens, _ in sides]):
            rays = np.column_stack([middle + outline / focal, np.ones(len(outline))])
            pixels = np.array([lens.project(rays @ rotation) for lens, rotation in sides])
            if np.all((pixels >= 0.0) & (pixels <= last)):
                return Lens.of(focal, focal, *(last / 2.0 - focal * middle)).matrix
        raise InputError("by this calibration the two cameras hardly share a view")
