"""Gathering the local map that frames are tracked against."""

import numpy as np

from sandslam.arrays import Indices, Matrices, Matrix, Vector
from sandslam.geometry.camera import StereoCamera
from sandslam.mapping.map import Map
from sandslam.tracking.local_map import LocalMap

VOXEL_BASELINES = 4.0
UNPROVEN_VOTE = 0.2
"""For a point that no second keyframe has seen standing still."""


def gather(world: Map, camera: StereoCamera, ids: Indices, match_distance: float, terms: Vector) -> LocalMap:
    positions = world.world_positions(ids)
    votes = np.where(world.views[ids] > 1, 1.0, UNPROVEN_VOTE) / _crowding(positions, camera)
    tangents = _tangents(world, ids, camera)
    return LocalMap(ids, positions, tangents, world.descriptor[ids], world.patch[ids], votes, match_distance, terms)


def _crowding(positions: Matrix, camera: StereoCamera) -> Vector:
    """How many points share each one's voxel. A vehicle may fill the image, but it fills little of the street."""
    voxels = np.floor(positions / (VOXEL_BASELINES * camera.baseline_m)) @ [1.0, 4099.0, 4099.0**2]
    _, voxel, counts = np.unique(voxels, return_inverse=True, return_counts=True)
    return counts[voxel]


def _tangents(world: Map, ids: Indices, camera: StereoCamera) -> Matrices:
    position = world.position[ids]
    in_anchor = -world.slope[ids][:, :, None] * position[:, None, :]
    in_anchor[:, 0, 0] += position[:, 2] / camera.fx
    in_anchor[:, 1, 1] += position[:, 2] / camera.fy
    return np.asarray(in_anchor @ world.world_from_keyframe[world.anchor[ids], :3, :3].mT)
