"""How much of an image some points cover, in the cells of a grid."""

import numpy as np

from sandslam.arrays import Matrix
from sandslam.geometry.camera import StereoCamera
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.local_map import LocalMap, predict_warps, project, stretch_of

CELLS = 6
"""Across the image, and down it."""
POINTS_TO_EXPECT_A_MATCH = 5
MOST_STRETCH = 1.6


def cells_holding(frame: PreparedFrame, xy: Matrix, at_least: int = 1) -> int:
    cells = np.clip(CELLS * xy // frame.left.shape[::-1], 0, CELLS - 1).astype(np.int64) @ [1, CELLS]
    return int(np.count_nonzero(np.bincount(cells) >= at_least))


def cells_expected(camera: StereoCamera, frame: PreparedFrame, local: LocalMap, pose: Matrix, fresh_only: bool) -> int:
    """Where the map has enough points to find from a pose; if asked, without those that have outgrown their patches."""
    visible, xy = project(camera.intrinsics, local.lens_terms, pose, local.positions, *frame.left.shape[::-1])
    if fresh_only:
        warps = predict_warps(camera.intrinsics, pose, local.positions[visible], local.tangents[visible], xy)
        xy = xy[stretch_of(warps) < MOST_STRETCH]
    return cells_holding(frame, xy, POINTS_TO_EXPECT_A_MATCH)
