"""The pipeline: features -> track -> map."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sandslam import plugins
from sandslam.arrays import Array, Matrices
from sandslam.features import Frontend
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.geometry.camera import StereoCamera
from sandslam.io.config import Config, load_settings
from sandslam.mapping.mapper import Mapper
from sandslam.results import PointCloud, Status, TrackResult
from sandslam.threads import thread_count
from sandslam.tracking.frame import PreparedFrame, Sameness, prepare_frame
from sandslam.tracking.history import History
from sandslam.tracking.motion import MotionModel
from sandslam.tracking.tracker import Tracker

ENOUGH_SUPPORT = 0.5
"""A pose with this share of the previous frame's support needs no wider search."""
UNKNOWN_VARIANCE = 1e6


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
        self.frontend = plugins.frontend(frontend or settings.frontend, settings.frontend_options)
        pool = ThreadPoolExecutor(1, "sandslam-mapper") if thread_count(threads) > 1 else None
        self._mapper = Mapper(camera, settings, plugins.backend(backend or settings.backend), pool)
        self._tracker, self._motion, self._history = Tracker(camera, settings.tracking), MotionModel(), History()
        self._sameness = Sameness(self.frontend)
        self._keyframe_from_last = self._odometry_from_last = np.eye(4)  # of the last frame that was measured
        self._enough_support, self._was_lost = math.inf, False

    def track(self, left: Array, right: Array, timestamp: float) -> TrackResult:
        """Take a rectified uint8 pair, grey (H, W) or RGB (H, W, 3), and its time in seconds."""
        return self.track_prepared(self.prepare(left, right), timestamp)

    def prepare(self, left: Array, right: Array) -> PreparedFrame:
        """The first half of `track`. It needs no map, so it can run ahead on another thread."""
        return prepare_frame(self.frontend, left, right)

    def track_prepared(self, frame: PreparedFrame, timestamp: float) -> TrackResult:
        """The second half of `track`."""
        mapper, motion = self._mapper, self._motion
        self._sameness.check(frame)
        world_from_last = mapper.world_from_keyframe @ self._keyframe_from_last
        last_from_camera = motion.predict(timestamp)
        predicted = se3.invert(world_from_last @ last_from_camera)
        tracked = mapper.local and self._tracker.track(frame, mapper.local, predicted, self._enough_support)

        if tracked:
            status = Status.RECOVERED if motion.knows_velocity and not tracked.as_predicted else Status.TRACKED
            covariance = np.linalg.inv(tracked.information)
            last_from_camera = se3.rigid(se3.invert(tracked.camera_from_world @ world_from_last))
            motion.observe(last_from_camera)
            self._enough_support = ENOUGH_SUPPORT * tracked.support
            keyframe_from_camera = self._keyframe_from_last @ last_from_camera
            is_keyframe = mapper.update(frame, tracked, keyframe_from_camera)
        else:
            status, covariance = Status.LOST, UNKNOWN_VARIANCE * np.eye(6)
            keyframe_from_camera = self._keyframe_from_last @ last_from_camera
            # One bad frame is no reason to give up the map: the next may find it again.
            give_up = self._was_lost or mapper.local is None
            if is_keyframe := give_up and mapper.start_segment(frame, keyframe_from_camera):
                motion.restart()
                self._enough_support = math.inf
                if mapper.newest_keyframe == 0:
                    status, covariance = Status.TRACKED, np.zeros((6, 6))

        self._history.append(keyframe_from_camera, is_keyframe)
        self._was_lost = status is Status.LOST
        odometry_from_camera = self._odometry_from_last @ last_from_camera
        if is_keyframe:
            keyframe_from_camera = np.eye(4)
        if tracked or is_keyframe:
            self._keyframe_from_last, self._odometry_from_last = keyframe_from_camera, odometry_from_camera
        return TrackResult(
            timestamp,
            status,
            pose=self.camera.for_rig(mapper.world_from_keyframe @ keyframe_from_camera),
            odometry_pose=self.camera.for_rig(odometry_from_camera),
            covariance=self.camera.covariance_for_rig(covariance),
            inliers=len(tracked.points) if tracked else 0,
            is_keyframe=is_keyframe,
        )

    def trajectory(self) -> Matrices:
        """(N, 4, 4) camera to world for every frame so far, after all optimisation. Asking changes nothing."""
        return self.camera.for_rig(self._history.poses(self._mapper.best_keyframe_poses()))

    def point_cloud(self) -> PointCloud:
        """The points that several keyframes saw, in the frame of `trajectory`."""
        world_from_keyframe = self.camera.rig_from_left @ self._mapper.best_keyframe_poses()
        return PointCloud(*self._mapper.map.cloud(world_from_keyframe, self.camera.fx * self.camera.baseline_m))

    @property
    def disparity_offset_px(self) -> float:
        """The calibration error found so far, which is added to every measured disparity."""
        return self._mapper.offset.px
