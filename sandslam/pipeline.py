"""Tracking a whole sequence, with reading and extraction running ahead."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import cv2
import numpy as np

from sandslam.io.sequence import Sequence
from sandslam.results import Run, TrackResult
from sandslam.slam import Slam
from sandslam.threads import map_ahead
from sandslam.tracking.frame import PreparedFrame

Progress = Callable[[int, int], None]
"""Called after each frame with how many are done and how many there are."""


def track_sequence(slam: Slam, sequence: Sequence, threads: int, progress: Progress | None = None) -> Run:
    """Gives the same poses as a loop over `slam.track`. What stops it early is returned in the run, not raised."""

    def read(index: int) -> Callable[[], PreparedFrame]:
        frame = sequence[index]
        if not getattr(slam.frontend, "thread_safe", False):
            return partial(slam.prepare, frame.left, frame.right)
        prepared = slam.prepare(frame.left, frame.right)
        return lambda: prepared

    results: list[TrackResult] = []
    track_seconds: list[float] = []
    failure: BaseException | None = None
    start, cpu_start = time.perf_counter(), time.process_time()
    with _one_opencv_thread(), _deferred_interrupt() as interrupted:
        try:
            with closing(map_ahead(read, range(len(sequence)), threads)) as frames:
                for prepared, timestamp in zip(frames, sequence.timestamps.tolist(), strict=True):
                    before = time.perf_counter()
                    results.append(slam.track_prepared(prepared(), timestamp))
                    track_seconds.append(time.perf_counter() - before)
                    if progress:
                        progress(len(results), len(sequence))
                    if interrupted.is_set():
                        raise KeyboardInterrupt
            poses = slam.trajectory()
        except (Exception, KeyboardInterrupt) as error:
            failure, poses = error, slam.trajectory()
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        done = len(track_seconds)
        return Run(
            source=sequence.path,
            settings=slam.settings,
            poses=poses[:done],
            results=results[:done],
            frame_numbers=sequence.frame_numbers[:done],
            track_seconds=np.array(track_seconds),
            cloud=slam.point_cloud(),
            disparity_offset_px=slam.disparity_offset_px,
            input_frames=len(sequence),
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            peak_mb=_peak_mb(),
            failure=failure,
        )


@contextmanager
def _one_opencv_thread() -> Iterator[None]:
    """Whole frames run in parallel, so OpenCV's own threads would only compete with them."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn a first Ctrl-C into an event, so that it never lands in the middle of a change to the map."""
    interrupted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _peak_mb() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
