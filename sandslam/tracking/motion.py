"""Where the camera will be next."""

import numpy as np

from sandslam.arrays import Matrix, Vector
from sandslam.geometry import se3


class MotionModel:
    """The camera keeps its speed and its rate of turn, so it moves along a helix.

    Time may stand or run backwards: a wrong stamp costs a wider search, nothing more.
    """

    def __init__(self) -> None:
        self.knows_velocity = False
        self._twist_per_s: Vector = np.zeros(6)

    def predict(self, seconds: float) -> Matrix:
        """`last_from_camera`, this long after the last pose that was measured."""
        return se3.exp(self._twist_per_s * seconds)

    def observe(self, last_from_camera: Matrix, seconds: float) -> None:
        if abs(seconds) > 1e-9:
            self._twist_per_s, self.knows_velocity = se3.log(last_from_camera) / seconds, True
