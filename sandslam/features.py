"""What a frontend is, and what it returns."""

from dataclasses import dataclass
from typing import Literal, Protocol

import cv2
import numpy as np

from sandslam.arrays import Array, Image


@dataclass(frozen=True)
class Features:
    """Keypoints and their descriptors, best first: where keypoints crowd, the earlier become map points."""

    xy: Array
    """(N, 2) column and row. (0, 0) is the centre of the top left pixel."""
    descriptors: Array
    """(N, D): uint8 holding packed bits for the metric "hamming", floats for "l2"."""


class Frontend(Protocol):
    """Turns an image into features.

    It may also have:

    - `thread_safe = True`, to be run ahead of the tracker, on several frames at once;
    - `colour = True`, to be given (H, W, 3) RGB where the input has it;
    - `extract_batch(images) -> list[Features]`, and `frames_per_batch` for how many frames that should get;
    - `describe(image, xy) -> descriptors` for given pixels, which `sandslam score` and `features` need;
    - `dense(image) -> (H, W, D)`, if that is faster than describing every pixel.
    """

    @property
    def metric(self) -> Literal["hamming", "l2"]:
        """How descriptors are compared."""

    def extract(self, image: Array) -> Features:
        """Find and describe the keypoints of an (H, W) uint8 image."""


def to_grey(image: Array) -> Image:
    return np.ascontiguousarray(image) if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def as_wanted(frontend: Frontend, image: Array) -> Array:
    """The image in colour or in grey, as the frontend takes it."""
    return np.ascontiguousarray(image) if getattr(frontend, "colour", False) else to_grey(image)
