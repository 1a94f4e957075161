"""Where the camera will be next."""

import math

import cv2
import numpy as np

from sandslam.arrays import Matrix, Vector
from sandslam.errors import InputError


class MotionModel:
    """The camera keeps its speed and its rate of turn, so it moves along a helix.

    Motions are `last_from_camera`, from the last pose that was measured.
    """

    def __init__(self) -> None:
        self.knows_velocity = False
        self._twist_per_s: Vector = np.zeros(6)
        self._stamps: list[float] = []
        self._last_measured_s = 0.0

    def predict(self, timestamp: float) -> Matrix:
        """Move on to the next frame's time, and guess its motion."""
        steps = np.diff([*self._stamps, timestamp])
        if not math.isfinite(timestamp) or not ((steps > 0.0).all() or (steps < 0.0).all()):
            raise InputError(f"timestamp {timestamp} is out of order: the last ones were {self._stamps}")
        self._stamps = [*self._stamps[-1:], timestamp]
        twist, motion = self._twist_per_s * (timestamp - self._last_measured_s), np.eye(4)
        motion[:3, :3], bend = _helix(twist[3:])
        motion[:3, 3] = bend @ twist[:3]
        return motion

    def observe(self, motion: Matrix) -> None:
        """Learn from the current frame's measured motion."""
        turn = cv2.Rodrigues(motion[:3, :3])[0].ravel()
        twist = np.concatenate([np.linalg.solve(_helix(turn)[1], motion[:3, 3]), turn])
        self._twist_per_s = twist / (self._stamps[-1] - self._last_measured_s)
        self.knows_velocity = True
        self.restart()

    def restart(self) -> None:
        """Count motions from the current frame."""
        self._last_measured_s = self._stamps[-1]


def _helix(turn: Vector) -> tuple[Matrix, Matrix]:
    """The rotation by a rotation vector, and the matrix that bends a straight step into its arc."""
    x, y, z = turn
    cross, angle = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]]), max(math.hypot(x, y, z), 1e-4)
    bend = np.eye(3) + (1.0 - math.cos(angle)) / angle**2 * cross + (angle - math.sin(angle)) / angle**3 * cross @ cross
    return np.eye(3) + cross @ bend, bend
