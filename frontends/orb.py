"""ORB descriptors at corners."""

from typing import Literal

import cv2
import numpy as np

from sandslam.arrays import Array
from sandslam.features import Features
from sandslam.frontends.corners import corner_detector


class Orb:
    """Upright ORB descriptors at one scale: the default, and the fastest.

    The tracker refreshes a point's descriptor on every frame, so it needs no more.
    """

    metric: Literal["hamming"] = "hamming"
    thread_safe = True

    def __init__(self, keypoints: int = 1500, corners: str = "spread") -> None:
        self._detect = corner_detector(corners, keypoints)

    def extract(self, image: Array) -> Features:
        xy = self._detect(image)
        return Features(xy, self.describe(image, xy))

    def describe(self, image: Array, xy: Array) -> Array:
        if len(xy) == 0:
            return np.empty((0, 32), np.uint8)
        orb = cv2.ORB.create(nlevels=1, edgeThreshold=0)  # with no threshold, no keypoint is dropped at the border
        return orb.compute(image, cv2.KeyPoint.convert(xy.astype(np.float32)))[1]  # type: ignore[call-overload]
