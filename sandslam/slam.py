"""The pipeline: features -> track -> map."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from sandslam import plugins
from sandslam.arrays import Array, Matrices, Matrix
from sandslam.errors import InputError
from sandslam.features import Frontend
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.geometry.camera import StereoCamera
from sandslam.io.config import Config, load_settings
from sandslam.mapping.mapper import Mapper
from sandslam.results import PointCloud, Sighting, Status, TrackResult
from sandslam.threads import thread_count
from sandslam.tracking.frame import PreparedFrame, Sameness, prepare_frames
from sandslam.tracking.history import History
from sandslam.tracking.motion import MotionModel
from sandslam.tracking.tracker import Tracked, Tracker

ENOUGH_SUPPORT = 0.5
"""A pose with this share of the previous frame's support needs no wider search."""
PATIENCE = 2
"""Lost frames in a row before a new segment may start. Until then, the next frame may well find the map again."""
UNKNOWN_VARIANCE = 1e6


@dataclass(frozen=True)
class _Place:
    """Where the camera was, and when."""

    timestamp: float = 0.0
    keyframe_from_camera: Matrix = field(default_factory=lambda: np.eye(4))
    odometry_from_camera: Matrix = field(default_factory=lambda: np.eye(4))

    def moved(self, motion: Matrix, timestamp: float) -> "_Place":
        return _Place(timestamp, self.keyframe_from_camera @ motion, self.odometry_from_camera @ motion)


class Slam:
    """Stereo SLAM, one frame at a time. The same frames give the same poses, whatever the number of threads.

    `frontend` and `backend` are names or ready objects, and replace those in `config`: a preset's name, a YAML
    file, a mapping or `Settings`. With `threads=1`, mapping happens inside `track` instead of beside it.
    """

    def __init__(
        self,
        camera: StereoCamera,
        frontend: str | Frontend | None = None,
        backend: str | BundleAdjuster | None = None,
        *,
        config: Config = None,
        threads: int | None = None,
    ) -> None:
        settings = load_settings(config, plugins.names(frontend=frontend, backend=backend))
        self.camera, self.settings = camera, settings
        self.frontend = plugins.frontend(frontend or settings.frontend, settings)
        pool = ThreadPoolExecutor(1, "sandslam-mapper") if thread_count(threads) > 1 else None
        self._mapper = Mapper(camera, settings, plugins.backend(backend or settings.backend), pool)
        self._tracker, self._motion, self._history = Tracker(camera, settings.tracking), MotionModel(), History()
        self._sameness = Sameness(self.frontend)
        self._last = _Place()  # that was measured
        self._enough_support, self._lost_in_a_row = math.inf, 0
        self._fresh_start: tuple[PreparedFrame, _Place] | None = None
        self._newest: tuple[Tracked, Matrix] | None = None  # with `last_from_camera`

    def track(self, left: Array, right: Array, timestamp: float) -> TrackResult:
        """Take a rectified uint8 pair, grey (H, W) or RGB (H, W, 3), and its time in seconds."""
        return self.track_prepared(self.prepare([(left, right)])[0], timestamp)

    def prepare(self, pairs: Sequence[tuple[Array, Array]]) -> list[PreparedFrame]:
        """The first half of `track`, for a batch. It needs no map, so it can run ahead on another thread."""
        return prepare_frames(self.frontend, pairs, both_sides=not self.settings.tracking.refine)

    def track_prepared(self, frame: PreparedFrame, timestamp: float) -> TrackResult:
        """The second half of `track`."""
        if not math.isfinite(timestamp):
            raise InputError(f"the timestamp must be a finite number of seconds, not {timestamp}")
        self._sameness.check(frame)
        self._newest = None
        return (
            self._track_in_map(frame, timestamp)
            or (self._start_segment(frame, timestamp) and self._track_in_map(frame, timestamp))
            or self._start_map(frame, timestamp)
            or self._guess(frame, timestamp)
        )

    def trajectory(self) -> Matrices:
        """(N, 4, 4) camera to world for every frame so far, after all optimisation. Asking changes nothing."""
        return self.camera.for_rig(self._history.poses(self._mapper.best_keyframe_poses()))

    def point_cloud(self) -> PointCloud:
        """The points that several keyframes saw, in the frame of `trajectory`."""
        world_from_keyframe = self.camera.rig_from_left @ self._mapper.best_keyframe_poses()
        return PointCloud(*self._mapper.map.cloud(world_from_keyframe, self.camera.fx * self.camera.baseline_m))

    def sighting(self) -> Sighting:
        """What the newest frame was tracked by."""
        if self._newest is None:
            return Sighting(np.empty((0, 3)), np.empty((0, 2)), np.empty((0, 2)))
        tracked, last_from_camera = self._newest
        points = se3.transform(tracked.camera_from_world, tracked.positions)
        previous_xy = self.camera.project(se3.transform(last_from_camera, points))[:, :2]
        return Sighting(se3.transform(self.camera.rig_from_left, points), tracked.xy.copy(), previous_xy)

    @property
    def track_length(self) -> float:
        """In how many frames a point is seen, on average, if it is found again at all."""
        return self._mapper.map.track_length

    @property
    def disparity_offset_px(self) -> float:
        """The calibration error found so far, which is added to every measured disparity."""
        return self._mapper.offset.px

    def _track_in_map(self, frame: PreparedFrame, timestamp: float) -> TrackResult | None:
        mapper, motion, seconds = self._mapper, self._motion, timestamp - self._last.timestamp
        world_from_last = mapper.world_from_keyframe @ self._last.keyframe_from_camera
        predicted = se3.invert(world_from_last @ motion.predict(seconds))
        tracked = mapper.local and self._tracker.track(frame, mapper.local, predicted, self._enough_support)
        if not tracked:
            return None
        status = Status.RECOVERED if motion.knows_velocity and not tracked.as_predicted else Status.TRACKED
        last_from_camera = se3.rigid(se3.invert(tracked.camera_from_world @ world_from_last))
        motion.observe(last_from_camera, seconds)
        self._newest = tracked, last_from_camera
        self._last = self._last.moved(last_from_camera, timestamp)
        self._enough_support, self._lost_in_a_row, self._fresh_start = ENOUGH_SUPPORT * tracked.support, 0, None
        self._history.append(self._last.keyframe_from_camera, timestamp, measured=True)
        if is_keyframe := mapper.update(frame, tracked, self._last.keyframe_from_camera):
            self._became_keyframe(self._last)
        return self._result(self._last, status, np.linalg.inv(tracked.information), is_keyframe, tracked)

    def _start_segment(self, frame: PreparedFrame, timestamp: float) -> bool:
        """Map afresh from the previous, lost frame, but only if this one can be tracked from it."""
        if self._fresh_start is None:
            return False
        start, place = self._fresh_start
        trial, predicted = self._mapper.trial_map(start), se3.invert(self._motion.predict(timestamp - place.timestamp))
        if not (trial and self._tracker.track(frame, trial, predicted, math.inf)):
            return False
        self._mapper.start_segment(start, place.keyframe_from_camera)
        self._became_keyframe(place)
        self._enough_support = math.inf
        return True

    def _start_map(self, frame: PreparedFrame, timestamp: float) -> TrackResult | None:
        if self._mapper.local or not self._mapper.start_segment(frame, np.eye(4)):
            return None
        self._history.append(np.eye(4), timestamp, measured=True)
        self._became_keyframe(_Place(timestamp))
        self._lost_in_a_row, self._fresh_start = 0, None
        return self._result(self._last, Status.TRACKED, np.zeros((6, 6)), is_keyframe=True)

    def _guess(self, frame: PreparedFrame, timestamp: float) -> TrackResult:
        place = self._last.moved(self._motion.predict(timestamp - self._last.timestamp), timestamp)
        self._history.append(place.keyframe_from_camera, timestamp, measured=False)
        self._lost_in_a_row += 1
        self._fresh_start = (frame, place) if self._lost_in_a_row >= PATIENCE else None
        return self._result(place, Status.LOST, UNKNOWN_VARIANCE * np.eye(6), is_keyframe=False)

    def _became_keyframe(self, place: _Place) -> None:
        self._history.last_became_keyframe()
        self._last = _Place(place.timestamp, np.eye(4), place.odometry_from_camera)

    def _result(
        self, place: _Place, status: Status, covariance: Matrix, is_keyframe: bool, tracked: Tracked | None = None
    ) -> TrackResult:
        return TrackResult(
            place.timestamp,
            status,
            pose=self.camera.for_rig(self._mapper.world_from_keyframe @ place.keyframe_from_camera),
            odometry_pose=self.camera.for_rig(place.odometry_from_camera),
            covariance=self.camera.covariance_for_rig(covariance),
            matches=tracked.matches if tracked else 0,
            inliers=len(tracked.points) if tracked else 0,
            is_keyframe=is_keyframe,
        )
