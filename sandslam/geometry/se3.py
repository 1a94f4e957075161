"""Rigid motions as (..., 4, 4) arrays."""

import math

import cv2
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


def tidied(pose: Array) -> Array:
    """The same for one pose that only rounding has bent, by a Newton step: a tenth of the time."""
    rotation = pose[:3, :3]
    return compose(1.5 * rotation - 0.5 * rotation @ rotation.T @ rotation, pose[:3, 3])


def angle_rad(poses: Array) -> Array:
    """How far each pose turns. Unlike the arc cosine of the trace, this stays exact near zero."""
    rotations = poses[..., :3, :3]
    sine = np.linalg.norm(rotations - rotations.mT, axis=(-2, -1)) / np.sqrt(8.0)
    return np.asarray(np.arctan2(sine, (np.linalg.trace(rotations) - 1.0) / 2.0))


def within(motion: Array, most_m: float, most_rad: float) -> bool:
    return bool(np.linalg.norm(motion[:3, 3]) < most_m and angle_rad(motion) < most_rad)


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


def exp(twist: Array) -> Array:
    """The motion along a helix, from (6,): the straight step, then the rotation vector."""
    rotation, bend = _helix(twist[3:])
    return compose(rotation, bend @ twist[:3])


def log(pose: Array) -> Array:
    turn = cv2.Rodrigues(pose[:3, :3])[0].ravel()
    return np.concatenate([np.linalg.solve(_helix(turn)[1], pose[:3, 3]), turn])


def _helix(turn: Array) -> tuple[Array, Array]:
    """The rotation by a rotation vector, and the matrix that bends a straight step into its arc."""
    x, y, z = turn
    cross, angle = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]]), max(math.hypot(x, y, z), 1e-4)
    bend = np.eye(3) + (1.0 - math.cos(angle)) / angle**2 * cross + (angle - math.sin(angle)) / angle**3 * cross @ cross
    return np.eye(3) + cross @ bend, bend
