"""Images as networks take them."""

from collections.abc import Container, Iterator

import cv2
import numpy as np

from sandslam.arrays import Array
from sandslam.features import to_grey
from sandslam.io.recording import Shot, Stream
from sandslam.io.sequence import Sequence
from sandslam.threads import map_ahead, thread_count


def resized(image: Array, size: tuple[int, int]) -> Array:
    """To a (width, height)."""
    is_smaller = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if is_smaller else cv2.INTER_LINEAR)


def picture(image: Array, size: tuple[int, int]) -> Array:
    """(H, W, 3) at a (width, height), as a network that sees whole images takes it."""
    return as_rgb(resized(image, size))


def as_rgb(image: Array) -> Array:
    return image if image.ndim == 3 else np.dstack([image] * 3)


def grey_views(sequence: Sequence, numbers: Container[int], both_sides: bool) -> Iterator[tuple[int, list[Array]]]:
    """For each of these frames, its number and its left image or both, in grey as tracking hands them on."""

    def read(shot: Shot) -> tuple[int, list[Array]]:
        return shot.number, [to_grey(np.asarray(image)) for image in sequence.rectified(shot)[: 1 + both_sides]]

    shots = (shot for shot in sequence.shots if shot.number in numbers)
    return map_ahead(read, shots, thread_count(None), isinstance(sequence.shots, Stream))
