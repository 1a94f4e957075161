"""A live side-by-side camera."""

import contextlib
import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import cv2

from sandslam.errors import InputError
from sandslam.io.calibration import read_rig
from sandslam.io.loaders.video import halves, open_video
from sandslam.io.recording import Recording, Shot, Stream
from sandslam.settings import InputSettings

BACKLOG = 2
"""Frames that may wait for the tracker."""
SILENCE_S = 10.0


class Camera:
    """A live side-by-side camera: /dev/videoN, camera:N, or a named pipe that carries video."""

    def recognises(self, path: Path, settings: InputSettings) -> bool:
        return bool(re.fullmatch(r"camera:\d+", path.name)) or path.is_char_device() or path.is_fifo()

    def open(self, path: Path, settings: InputSettings) -> Recording:
        feed = _Feed(path, open_video(path) if path.is_fifo() else _open_device(path, settings))
        recording = Recording(path, Stream(lambda: feed.shots(recording), is_live=True))
        weakref.finalize(recording, feed.stop)
        return recording


def _open_device(path: Path, settings: InputSettings) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(path)) if path.exists() else cv2.VideoCapture(int(path.name.partition(":")[2]))
    if not capture.isOpened():
        raise InputError(f"{path.name}: no such camera, or it is in use or not yours to read")
    size = settings.camera_size and tuple(map(int, settings.camera_size.split("x")))
    with contextlib.suppress(InputError):  # what is wrong with the calibration is reported once it is needed
        size = size or read_rig(settings.calib, None).size
    if size:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, 2 * size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    return capture


class _Feed:
    """Reads as fast as the camera sends, so that frames age here, where the oldest can be dropped."""

    def __init__(self, path: Path, capture: cv2.VideoCapture) -> None:
        self._path, self._waiting, self._arrived = path, deque[Shot](maxlen=BACKLOG), threading.Condition()
        self._ended = False
        self._reader = threading.Thread(target=self._capture, args=[capture], daemon=True)
        self._reader.start()

    def stop(self) -> None:
        self._ended = True
        if threading.current_thread() is not self._reader:
            self._reader.join(1.0)

    def shots(self, recording: Recording) -> Iterator[Shot]:
        recording.dropped, previous = 0, None
        while True:
            with self._arrived:
                if not self._arrived.wait_for(lambda: self._waiting or self._ended, SILENCE_S):
                    raise InputError(f"{self._path}: has sent no frame for {SILENCE_S:g} s")
                if not self._waiting:
                    if self._path.is_fifo():
                        return
                    raise InputError(f"{self._path}: has stopped sending frames: was it unplugged?")
                shot = self._waiting.popleft()
            recording.dropped += 0 if previous is None else shot.number - previous - 1
            previous = shot.number
            yield shot

    def _capture(self, capture: cv2.VideoCapture) -> None:
        epoch = time.time() - time.monotonic()
        for number in count():
            found, picture = capture.read()
            with self._arrived:
                if found:
                    self._waiting.append(Shot(number, epoch + time.monotonic(), partial(halves, picture)))
                self._ended |= not found
                self._arrived.notify_all()
            if self._ended:
                break
        capture.release()
