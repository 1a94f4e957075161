"""A whole sandslam frontend. Copy this folder to start your own."""

import cv2
import numpy as np

import sandslam
from sandslam.frontends.corners import corner_detector

GRID = np.arange(-6, 7, 3)


class Gradients:
    """The image's gradient on a 5x5 grid around each corner."""

    metric = "l2"
    thread_safe = True

    def __init__(self, keypoints: int = 1200, corners: str = "spread") -> None:
        self.detect = corner_detector(corners, keypoints)

    def extract(self, image: np.ndarray) -> sandslam.Features:
        xy = self.detect(image)
        padded = np.pad(cv2.GaussianBlur(image, (0, 0), 1.5), GRID[-1], mode="edge")
        gradients = np.dstack(cv2.spatialGradient(padded))
        columns, rows = xy.astype(int).T + GRID[-1]
        samples = gradients[rows[:, None, None] + GRID[:, None], columns[:, None, None] + GRID]
        descriptors = samples.reshape(len(xy), 2 * len(GRID) ** 2).astype(np.float32)
        return sandslam.Features(xy, descriptors / (np.linalg.norm(descriptors, axis=1, keepdims=True) + 1.0))
