"""The work on a stereo pair that needs no map, and so can be done ahead of the tracker."""

from dataclasses import dataclass

import cv2
import numpy as np

from sandslam.arrays import Array, Descriptors, Image, Indices, Matrix
from sandslam.errors import InputError
from sandslam.features import Features, Frontend
from sandslam.tracking.descriptors import pack


@dataclass(frozen=True)
class PreparedFrame:
    left: Image
    right: Image
    """Both grey and slightly smoothed, for patch alignment."""
    xy: Matrix
    """(N, 2) the left image's keypoints, sorted by row"""
    descriptors: Descriptors
    rank: Indices
    """(N,) each keypoint's place in the frontend's order, 0 for the best"""


def prepare_frame(frontend: Frontend, left: Array, right: Array) -> PreparedFrame:
    left, right = _grey(left, "left"), _grey(right, "right")
    if left.shape != right.shape:
        raise InputError(f"the left image is {_size_text(left)} but the right one is {_size_text(right)}")
    features = frontend.extract(left)
    if fault := _fault(features, frontend.metric):
        raise InputError(f"frontend {type(frontend).__name__} returned {fault}")
    by_row = np.argsort(features.xy[:, 1], kind="stable")
    xy, descriptors = features.xy[by_row].astype(np.float64), pack(features.descriptors[by_row], frontend.metric)
    return PreparedFrame(_smooth(left), _smooth(right), xy, descriptors, by_row)


class Sameness:
    """Holds later frames to the first one's image size and descriptor length."""

    def __init__(self, frontend: Frontend) -> None:
        self._frontend_name = type(frontend).__name__
        self._size = ""
        self._descriptor_length = 0

    def check(self, frame: PreparedFrame) -> None:
        self._size = self._size or _size_text(frame.left)
        if _size_text(frame.left) != self._size:
            raise InputError(f"this frame is {_size_text(frame.left)}, but the first was {self._size}")
        if len(frame.descriptors):
            self._descriptor_length = self._descriptor_length or frame.descriptors.shape[1]
            if frame.descriptors.shape[1] != self._descriptor_length:
                raise InputError(f"frontend {self._frontend_name} changed the length of its descriptors")


def _size_text(image: Array) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"


def _grey(image: Array, side: str) -> Image:
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)) or image.size == 0:
        raise InputError(f"the {side} image must be uint8, (H, W) or (H, W, 3), not {image.dtype} {image.shape}")
    return np.ascontiguousarray(image) if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _smooth(image: Image) -> Image:
    """Bilinear samples of a sharp image pull an alignment towards whole pixels."""
    return cv2.GaussianBlur(image, (3, 3), 0.7)


def _fault(features: Features, metric: str) -> str | None:
    """Kernels do not check their indices, so what a plug-in hands them is checked here."""
    if not isinstance(features, Features):
        return f"{type(features).__name__} instead of sandslam.Features"
    xy, descriptors = features.xy, features.descriptors
    if not isinstance(xy, np.ndarray) or not isinstance(descriptors, np.ndarray):
        return "features that are not numpy arrays"
    if xy.shape[1:] != (2,) or descriptors.ndim != 2 or len(xy) != len(descriptors):
        return f"xy {xy.shape} and descriptors {descriptors.shape} instead of (N, 2) and (N, D)"
    if metric == "hamming" and descriptors.dtype != np.uint8:
        return f'{descriptors.dtype} descriptors, but the metric "hamming" needs uint8'
    if not (np.isfinite(xy).all() and np.isfinite(descriptors).all()):
        return "NaN or infinity"
    return None
