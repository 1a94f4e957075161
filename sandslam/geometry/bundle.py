"""What a bundle adjuster is, and the problem that it is given."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sandslam.arrays import Indices, Mask, Matrices, Matrix
from sandslam.geometry.camera import StereoCamera


@dataclass(frozen=True)
class BundleProblem:
    """K cameras, P points and N observations, sorted by point. Every point has at least one.

    The cost is the sum over observations of `s² log(1 + |W e|² / s²)`: Cauchy's loss with scale `s` on the
    whitened error `e` in (column, row, disparity).
    """

    camera: StereoCamera
    camera_from_world: Matrices
    """(K, 4, 4)"""
    fixed: Mask
    """(K,) cameras that must not move"""
    points: Matrix
    """(P, 3) in the world"""
    camera_index: Indices
    """(N,)"""
    point_index: Indices
    """(N,) ascending"""
    measured: Matrix
    """(N, 3) column, row and disparity in the left image"""
    weights: Matrix
    """(N, 4) the entries a, b, c, d of W = [[a, b, 0], [0, c, 0], [0, 0, d]]; d is 0 where disparity is unknown"""
    loss_scale: float

    def whitening(self) -> Matrices:
        """(N, 3, 3) the matrix W of each observation."""
        matrices = np.zeros((len(self.weights), 3, 3))
        matrices[:, [0, 0, 1, 2], [0, 1, 1, 2]] = self.weights
        return matrices


class BundleAdjuster(Protocol):
    """Moves cameras and points to lower a problem's cost. It is called on the mapper's thread."""

    def adjust(self, problem: BundleProblem, iterations: int) -> tuple[Matrices, Matrix]:
        """Return the new `camera_from_world` and `points`, and leave the problem as it is."""
