"""The part of the map that a frame is tracked against, and how it should look from a pose."""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Descriptors, Indices, Intrinsics, Matrices, Matrix, Patches, Vector
from sandslam.geometry.lens_error import correction
from sandslam.geometry.reprojection import to_camera, triple
from sandslam.jit import kernel


@dataclass(frozen=True)
class LocalMap:
    """N points, copied out of the map."""

    ids: Indices
    positions: Matrix
    """(N, 3) in the world"""
    tangents: Matrices
    """(N, 2, 3) the step along the surface, in the world, for one column and for one row of the point's patch"""
    descriptors: Descriptors
    patches: Patches
    votes: Vector
    """(N,) each point's say in which motion is the camera's"""
    match_distance: float
    """Descriptors further apart than this are not of the same point."""
    lens_terms: Vector


@kernel
def project(
    intrinsics: Intrinsics, lens_terms: Vector, camera_from_world: Matrix, positions: Matrix, width: int, height: int
) -> tuple[Indices, Matrix]:
    """The points that fall inside the image, and their (M, 2) pixels."""
    fx, fy, cx, cy, _ = intrinsics
    visible, xy, count = np.empty(len(positions), np.int64), np.empty((len(positions), 2)), 0
    for i in range(len(positions)):
        x, y, z, _ = to_camera(camera_from_world, (*triple(positions, i), 1.0))
        column, row = fx * x / z + cx, fy * y / z + cy
        if z > 0.0 and 0.0 <= column < width and 0.0 <= row < height:
            across, down, _ = correction(intrinsics, lens_terms, (column, row, 0.0))
            visible[count], xy[count, 0], xy[count, 1] = i, column - across, row - down
            count += 1
    return visible[:count], xy[:count]


@kernel
def predict_warps(
    intrinsics: Intrinsics, camera_from_world: Matrix, positions: Matrix, tangents: Matrices, xy: Matrix
) -> Matrices:
    """(N, 2, 3) how each point's patch maps into this view, with its centre at `xy`."""
    fx, fy = intrinsics[:2]
    warps = np.empty((len(positions), 2, 3))
    for i in range(len(positions)):
        x, y, z, _ = to_camera(camera_from_world, (*triple(positions, i), 1.0))
        for axis in range(2):
            dx, dy, dz, _ = to_camera(camera_from_world, (*triple(tangents[i], axis), 0.0))
            warps[i, 0, axis], warps[i, 1, axis] = fx * (dx - x * dz / z) / z, fy * (dy - y * dz / z) / z
            warps[i, axis, 2] = xy[i, axis]
    return warps


def stretch_of(warps: Matrices) -> Vector:
    """(N,) the factor, at least 1, by which each patch has grown or shrunk."""
    lengths = np.hypot(warps[:, 0, :2], warps[:, 1, :2])
    return np.asarray(np.maximum(lengths, 1.0 / lengths).max(axis=1))
