"""What a frontend is, and what it returns."""

from dataclasses import dataclass
from typing import Literal, Protocol

from sandslam.arrays import Array


@dataclass(frozen=True)
class Features:
    """Keypoints and their descriptors, best first: where keypoints crowd, the earlier become map points."""

    xy: Array
    """(N, 2) column and row. (0, 0) is the centre of the top left pixel."""
    descriptors: Array
    """(N, D): uint8 holding packed bits for the metric "hamming", floats for "l2"."""


class Frontend(Protocol):
    """Turns an image into features.

    A frontend that also sets `thread_safe = True` is run ahead of the tracker, on several frames at once.
    """

    @property
    def metric(self) -> Literal["hamming", "l2"]:
        """How descriptors are compared."""

    def extract(self, image: Array) -> Features:
        """Find and describe the keypoints of an (H, W) uint8 image."""
