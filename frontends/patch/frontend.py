"""The two networks at work in the SLAM."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sandslam.arrays import Array, Image, nearest_pixels
from sandslam.features import Features
from sandslam.frontends.corners import corner_detector
from sandslam.frontends.patch.network import DIMS, SIDE, DescriptorNetwork, MetricNetwork
from sandslam.learning.inference import apply, made_fast
from sandslam.learning.weights import sha256

POINTS_AT_ONCE = 4096


def patches_at(image: Image, xy: Array) -> Array:
    """(N, 64, 64), each with the pixel nearest its point at (32, 32). Beyond the image, that is mirrored."""
    columns, rows = nearest_pixels(xy, image).T
    return np.asarray(sliding_window_view(np.pad(image, SIDE // 2, "reflect"), (SIDE, SIDE))[rows, columns])


class Patch:
    """A network's descriptor of the 64x64 pixels around each of ORB's corners."""

    metric: Literal["l2"] = "l2"
    thread_safe = True

    def __init__(
        self, keypoints: int = 1200, corners: str = "spread", weights: str | Path | None = None, device: str = "auto"
    ) -> None:
        file = Path(weights) if weights else DescriptorNetwork.shipped_weights()
        self._detect = corner_detector(corners, keypoints)
        self._network = made_fast(DescriptorNetwork.load(file), device)
        self.weights_sha256 = sha256(file)

    def extract(self, image: Array) -> Features:
        xy = self._detect(image)
        return Features(xy, self.describe(image, xy))

    def describe(self, image: Array, xy: Array) -> Array:
        parts = (xy[start : start + POINTS_AT_ONCE] for start in range(0, len(xy), POINTS_AT_ONCE))
        described = (apply(self._network, patches_at(image, part)) for part in parts)
        return np.concatenate([np.empty((0, DIMS), np.float32), *described])


class PatchMetric:
    """A two-channel network's opinion of each match, from the 64x64 pixels around both ends."""

    def __init__(self, weights: str | Path | None = None, device: str = "auto") -> None:
        self._network = made_fast(MetricNetwork.load(Path(weights) if weights else None), device)

    def agree(self, first: Image, first_xy: Array, second: Image, second_xy: Array) -> Array:
        return apply(self._network, patches_at(first, first_xy), patches_at(second, second_xy)) > 0.0
