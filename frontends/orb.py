"""ORB descriptors at well-spread corners."""

from typing import Literal

import cv2
import numpy as np

from sandslam.arrays import Array
from sandslam.features import Features
from sandslam.frontends.corners import spread_corners


class Orb:
    """Upright and at one scale: the tracker refreshes a point's descriptor on every frame, so it needs no more."""

    metric: Literal["hamming"] = "hamming"
    thread_safe = True

    def __init__(self, keypoints: int = 1500) -> None:
        if not isinstance(keypoints, int) or not 1 <= keypoints <= 100_000:
            raise ValueError(f"keypoints must be a whole number from 1 to 100,000, not {keypoints!r}")
        self.keypoints = keypoints

    def extract(self, image: Array) -> Features:
        xy = spread_corners(image, self.keypoints)
        if len(xy) == 0:
            return Features(xy, np.empty((0, 32), np.uint8))
        orb = cv2.ORB.create(nlevels=1, edgeThreshold=0)  # with no threshold, no keypoint is dropped at the border
        _, descriptors = orb.compute(image, cv2.KeyPoint.convert(xy))  # type: ignore[call-overload]
        return Features(xy, descriptors)
