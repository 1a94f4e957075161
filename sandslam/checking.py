"""Telling from the images whether a rig is set up rightly. A wrong one may well track, and give a wrong trajectory."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from sandslam.arrays import Array, Matrix
from sandslam.errors import InputError
from sandslam.features import to_grey
from sandslam.io.recording import Shot
from sandslam.io.sequence import Sequence

KEYPOINTS, DISTINCT_RATIO, FEWEST_MATCHES = 800, 0.75, 25
WIDEST_PX = 1400
"""Larger images are matched at a smaller size, and measured at their own."""
ROW_ERROR_PX, ROW_ERROR_FOCAL_PX = 1.0, 1000.0
"""The median that is allowed. It grows with any focal length beyond this one."""
SAME_IMAGE_LEVELS = 1.5
FRAMES_AT_START, FAULTS_TO_AGREE = 30, 3


@dataclass(frozen=True)
class Matches:
    left: Array
    right: Array
    left_xy: Matrix
    right_xy: Matrix

    @property
    def row_errors_px(self) -> Array:
        return np.asarray(np.abs(self.left_xy[:, 1] - self.right_xy[:, 1]))

    @property
    def disparities_px(self) -> Array:
        return np.asarray(self.left_xy[:, 0] - self.right_xy[:, 0])

    @property
    def row_error_px(self) -> float:
        """The median; infinite with too few matches to tell."""
        return float(np.median(self.row_errors_px)) if len(self.left_xy) >= FEWEST_MATCHES else np.inf

    @property
    def is_reversed(self) -> bool:
        behind, ahead = (int(np.count_nonzero(sign * self.disparities_px > 1.0)) for sign in (-1, 1))
        return behind > ahead + FEWEST_MATCHES / 2


@dataclass(frozen=True)
class Finding:
    number: int
    matches: Matches
    """Of the rectified pair."""
    fault: str | None

    @property
    def tells(self) -> bool:
        return bool(self.fault or np.isfinite(self.matches.row_error_px))


def require_sound(sequence: Sequence) -> None:
    if fault := _agreed_fault(sequence, islice(sequence.shots, FRAMES_AT_START)):
        raise InputError(f"{sequence.path}: {fault}")
    if sequence.recording.may_slip and _agreed_fault(sequence, _last(sequence.shots)):
        raise InputError(f"{sequence.path}: the cameras are out of step by the end: one of them must have lost a frame")


def _agreed_fault(sequence: Sequence, shots: Iterable[Shot]) -> str | None:
    """The first pair that looks right is enough. One that cannot be read is left for the run to report."""
    fault = None
    with suppress(InputError):
        for finding in islice(findings(sequence, shots), FAULTS_TO_AGREE):
            if not finding.fault:
                return None
            fault = fault or finding.fault
    return fault


def _last(shots: Iterable[Shot]) -> Iterator[Shot]:
    yield from deque(shots, FAULTS_TO_AGREE)


def findings(sequence: Sequence, shots: Iterable[Shot]) -> Iterable[Finding]:
    """For the pairs that have enough texture to tell."""
    return (finding for shot in shots if (finding := examine(sequence, shot)).tells)


def examine(sequence: Sequence, shot: Shot) -> Finding:
    left, right = (to_grey(np.asarray(image)) for image in sequence.raw(shot))
    rectifier, allowed_px = sequence.rectifier, ROW_ERROR_PX * max(sequence.camera.fx / ROW_ERROR_FOCAL_PX, 1.0)
    matches = find_matches(*rectifier.rectify(left, right))
    raw = find_matches(left, right) if rectifier.is_needed else matches
    error_px, fault = matches.row_error_px, None

    def is_right(each: Matches) -> bool:
        return each.row_error_px < allowed_px and not each.is_reversed

    if not np.isfinite(min(error_px, raw.row_error_px)):
        return Finding(shot.number, matches, None)
    if cv2.absdiff(left, right).mean() < SAME_IMAGE_LEVELS and np.percentile(np.abs(raw.disparities_px), 90) < 0.2:
        fault = "left and right are the same image"
    elif not is_right(matches) and is_right(find_matches(*rectifier.rectify(right, left))):
        fault = "left and right are swapped"
    elif is_right(raw) and raw.row_error_px < min(error_px / 2.0, error_px - 0.3):
        fault = "the rows line up better before rectification: if the images are rectified already, pass --rectified"
    elif allowed_px <= error_px < np.inf:
        cause = "this is the wrong calibration" if rectifier.is_needed else "the images are unrectified"
        fault = f"the rows do not line up (by {error_px:.1f} px): {cause}, or the cameras are out of step"
    elif matches.is_reversed:
        fault = "most disparities are negative: left and right are swapped, or this is the wrong calibration"
    return Finding(shot.number, matches, fault)


def find_matches(left: Array, right: Array) -> Matches:
    """Anywhere in the two images, to a fraction of a pixel: nothing is assumed about the rig."""
    shrink, orb = min(WIDEST_PX / left.shape[1], 1.0), cv2.ORB.create(KEYPOINTS, nlevels=2, fastThreshold=10)
    none = Matches(left, right, np.empty((0, 2)), np.empty((0, 2)))
    if min(left.shape) * shrink < 2 * orb.getEdgeThreshold():
        return none
    small = (cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) for image in (left, right))
    (ours, wanted), (theirs, offered) = (orb.detectAndCompute(image, None) for image in small)
    if min(len(ours), len(theirs)) < 2:
        return none
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(wanted, offered, 2)
    pairs = [
        (ours[best.queryIdx].pt, theirs[best.trainIdx].pt)
        for best, rival in nearest
        if best.distance < DISTINCT_RATIO * rival.distance
    ]
    if not pairs:
        return none
    start, guess = np.ascontiguousarray(np.array(pairs, np.float32).transpose(1, 0, 2) / np.float32(shrink))
    # Lucas-Kanade takes a difference in exposure for motion.
    details = (cv2.addWeighted(image, 1.0, cv2.blur(image, (15, 15)), -1.0, 128.0) for image in (left, right))
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        *details, start, guess.copy(), winSize=(15, 15), maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )  # type: ignore[call-overload]
    kept = found.ravel().astype(bool) & (np.linalg.norm(end - guess, axis=1) < 3.0 / shrink)
    return Matches(left, right, start[kept], end[kept])
