"""Rigid motions as (..., 4, 4) arrays."""

import numpy as np

from sandslam.arrays import Array


def invert(poses: Array) -> Array:
    inverse = np.zeros_like(poses)
    inverse[..., :3, :3] = poses[..., :3, :3].mT
    inverse[..., :3, 3:] = -inverse[..., :3, :3] @ poses[..., :3, 3:]
    inverse[..., 3, 3] = 1.0
    return inverse


def transform(poses: Array, points: Array) -> Array:
    """Move (N, 3) points by one pose, or each by its own."""
    return np.asarray(np.einsum("...ij,...j->...i", poses[..., :3, :3], points) + poses[..., :3, 3], order="C")


def compose(rotations: Array, translations: Array) -> Array:
    """(..., 3, 3) and (..., 3) -> (..., 4, 4)"""
    poses = np.zeros((*rotations.shape[:-2], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotations, translations, 1.0
    return poses


def nearest_rotation(matrices: Array) -> Array:
    """The rotations closest to (..., 3, 3) matrices."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.asarray(left @ right)


def rigid(poses: Array) -> Array:
    """The nearest true rigid motions. Rounding errors multiply when `invert` feeds on its own results."""
    return compose(nearest_rotation(poses[..., :3, :3]), poses[..., :3, 3])


def angle_rad(poses: Array) -> Array:
    """How far each pose turns. Unlike the arc cosine of the trace, this stays exact near zero."""
    rotations = poses[..., :3, :3]
    sine = np.linalg.norm(rotations - rotations.mT, axis=(-2, -1)) / np.sqrt(8.0)
    return np.asarray(np.arctan2(sine, (np.linalg.trace(rotations) - 1.0) / 2.0))


def adjoint(poses: Array) -> Array:
    """(..., 6, 6): carries a small motion (translation, rotation) from a pose's source frame to its target frame."""
    rotations, translations = poses[..., :3, :3], poses[..., :3, 3:]
    result = np.zeros((*poses.shape[:-2], 6, 6))
    result[..., :3, :3] = result[..., 3:, 3:] = rotations
    result[..., :3, 3:] = (
        translations[..., [1, 2, 0], :] * rotations[..., [2, 0, 1], :]
        - translations[..., [2, 0, 1], :] * rotations[..., [1, 2, 0], :]
    )
    return result
