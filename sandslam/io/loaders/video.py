"""One side-by-side video, or two videos."""

import heapq
import os
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.io.calibration import find_calibration
from sandslam.io.images import require_size
from sandslam.io.loaders.folders import named_sides
from sandslam.io.loaders.pairing import pair_by_time
from sandslam.io.recording import Recording, Shot, Stream
from sandslam.settings import InputSettings

SUFFIXES = (".mp4", ".mkv", ".avi", ".mov", ".webm", ".m4v", ".mpg", ".mpeg", ".mts", ".ts", ".y4m", ".wmv")
GAP_STEPS = 1.5
SHORT_BY_S = 0.5
"""A container's length may include a longer sound track. An AVI's does not, and its times hide a lost frame."""


class Video:
    """A side-by-side video, or two named with --left and --right."""

    def recognises(self, path: Path, settings: InputSettings) -> bool:
        return (path / (settings.left or "")).suffix.lower() in SUFFIXES and not (path / (settings.left or "")).is_dir()

    def open(self, path: Path, settings: InputSettings) -> Recording:
        files, left_out = named_sides(path, settings) or [path], list[str]()
        frames, *longer = sorted({int(open_video(file).get(cv2.CAP_PROP_FRAME_COUNT)) for file in files})

        def side_by_side() -> Iterator[Shot]:
            left_out.clear()
            for number, (stamp, _, picture) in enumerate(_pictures(files[0], 0, settings.fps)):
                yield Shot(number, stamp, partial(halves, picture))

        def two_videos() -> Iterator[Shot]:
            merged = heapq.merge(*(_pictures(file, side, settings.fps) for side, file in enumerate(files)))
            arrivals = ((side, stamp, picture) for stamp, side, picture in merged)
            for number, stamp, *pair in pair_by_time(arrivals, settings.max_skew_s, left_out, files[0]):
                yield Shot(number, stamp, partial(_from_bgr, *pair))

        def shots() -> Iterator[Shot]:
            """FFmpeg passes over a damaged stretch without a word. Only the times after it show that."""
            last, shortest_s, longest_s = None, np.inf, 0.0
            for shot in side_by_side() if len(files) == 1 else two_videos():
                if last:
                    step_s = (shot.timestamp - last.timestamp) / (shot.number - last.number)
                    shortest_s, longest_s = min(shortest_s, step_s), max(longest_s, step_s)
                    recording.may_skip |= longest_s > GAP_STEPS * shortest_s
                yield (last := shot)
            if last and recording.may_skip and last.number + 1 < frames:
                left_out.append(f"{files[0]} has gaps: it gives {last.number + 1} of its {frames} frames")

        calib = [] if settings.calib else find_calibration(files[0].parent)
        stream = Stream(shots, frames if frames > 0 else None)
        recording = Recording(files[0], stream, calib, left_out=left_out, files=files, may_slip=bool(longer))
        return recording


def open_video(path: Path) -> cv2.VideoCapture:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # the cause is raised below, not printed
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
    cv2.utils.logging.setLogLevel(level)
    if not capture.isOpened():
        raise InputError(f"{path}: is corrupt, cut short, or not a video")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # a calibration is for the sensor's own rows
    require_size(path, int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
    return capture


def halves(picture: Array) -> tuple[Array, Array]:
    width = picture.shape[1] // 2
    return _from_bgr(picture[:, :width], picture[:, -width:])


def _from_bgr(left: Array, right: Array) -> tuple[Array, Array]:
    return cv2.cvtColor(left, cv2.COLOR_BGR2RGB), cv2.cvtColor(right, cv2.COLOR_BGR2RGB)


def _pictures(path: Path, side: int, fps: float) -> Iterator[tuple[float, int, Array]]:
    """Each one's time in seconds, the side, and its BGR pixels."""
    capture, stamp = open_video(path), -np.inf
    promised, fps = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS) or fps
    slack_s, step_s = 0.0 if path.suffix.lower() == ".avi" else SHORT_BY_S, 1.0 / fps
    for number in count():
        found, picture = capture.read()
        if not found:
            if number == 0 or (number < promised and stamp + GAP_STEPS * step_s + slack_s < promised / fps):
                raise InputError(f"{path}: is corrupt or cut short after {number} of its {promised:.0f} frames")
            return
        before, told = stamp, round(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000.0, 9)
        stamp = told if told > before else before + step_s
        step_s = stamp - before if number == 1 else step_s  # an AVI may count two slots for each frame
        yield stamp, side, picture
