"""The pipeline: features -> track -> map -> close loops."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from sandslam import plugins
from sandslam.arrays import Array, Deferred, Indices, Matrices, Matrix
from sandslam.errors import InputError
from sandslam.features import Frontend
from sandslam.geometry import lens_error, se3
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.geometry.camera import StereoCamera
from sandslam.io.config import Config, load_settings
from sandslam.io.map_file import Maker, claim_map, read_map, write_map
from sandslam.loops import finish
from sandslam.loops.atlas import Atlas
from sandslam.loops.closer import LoopCloser
from sandslam.loops.opinion import SecondOpinion
from sandslam.loops.places import Places
from sandslam.loops.protocols import PlaceRecogniser
from sandslam.loops.saved import SavedMap, from_arrays, to_arrays
from sandslam.mapping.map import Map
from sandslam.mapping.mapper import Mapper
from sandslam.odometry import Odometry, Step
from sandslam.results import Loop, PointCloud, Sighting, Status, TrackResult
from sandslam.semantics import from_movers, require_classes
from sandslam.threads import thread_count
from sandslam.tracking.frame import Pair, PreparedFrame, Sameness, prepare_frames
from sandslam.tracking.tracker import Tracker

UNKNOWN_VARIANCE = 1e6


class Slam:
    """Stereo SLAM, one frame at a time. The same frames give the same poses, whatever the number of threads.

    `frontend`, `backend` and `places` are names or ready objects, and replace those in `config`: a preset's name, a
    YAML file, a mapping or `Settings`. With `localize`, a saved map, poses are in that map's frame. With `threads=1`,
    mapping and loop closing happen inside `track` instead of beside it.
    """

    def __init__(
        self,
        camera: StereoCamera,
        frontend: str | Frontend | None = None,
        backend: str | BundleAdjuster | None = None,
        *,
        places: str | PlaceRecogniser | None = None,
        config: Config = None,
        localize: str | Path | None = None,
        threads: int | None = None,
    ) -> None:
        named = plugins.names(frontend=frontend, backend=backend, places=places)
        settings = load_settings(config, named | ({"input.localize": str(localize)} if localize else {}))
        self.camera, self.settings = camera, settings
        self.frontend = plugins.frontend(frontend or settings.frontend, settings)
        needs_segmenter = settings.tracking.mask_movers and not settings.input.masks
        self._segmenter = plugins.from_settings("segmenter", settings) if needs_segmenter else None
        if settings.match_check_weights and not settings.match_check:
            raise InputError("the setting match_check_weights is for a match check: pass --match-check patch")
        if settings.pose_guess_weights and not settings.pose_guess:
            raise InputError("the setting pose_guess_weights is for a pose guess: pass them with --posenet")
        if settings.pose_guess and not settings.input.localize:
            raise InputError(f"{settings.pose_guess} proposes places in a saved map: name that with --localize")
        recogniser = plugins.from_settings("places", settings, places)
        self._maker = Maker.of(settings, self.frontend, recogniser, camera.fx)
        saved = self._load(settings.input.localize) if settings.input.localize else SavedMap()

        self._pool = pool = ThreadPoolExecutor(3, "sandslam-mapper") if thread_count(threads) > 1 else None
        self._mapper = Mapper(camera, settings, saved.world, plugins.from_settings("backend", settings, backend), pool)
        self._odometry = Odometry(Tracker(camera, settings.tracking), self._mapper)
        guess, check = (
            getattr(settings, kind) and plugins.from_settings(kind, settings) for kind in ("pose_guess", "match_check")
        )
        self._places = Places(recogniser, saved.signatures, guess)
        self._opinion = SecondOpinion(check, saved.pictures)
        self._atlas = Atlas(
            saved.world, plugins.from_settings("pose_graph", settings), camera.baseline_m, saved.segments
        )
        self._closer = LoopCloser(camera, settings, self._mapper, self._places, self._opinion, self._atlas, pool)
        self._sameness = Sameness(self.frontend, saved.world.descriptor)
        self._step = Step(Status.LOST)
        self._finished: Map | None = None

    def track(self, left: Array, right: Array, timestamp: float, classes: Array | None = None) -> TrackResult:
        """Take a rectified uint8 pair, grey (H, W) or RGB (H, W, 3), and its time in seconds.

        `classes` are (H, W): true where the left image shows something that may move, or Cityscapes' train ids.
        """
        pair = (left, right) if classes is None else (left, right, classes)
        return self.track_prepared(self.prepare([pair])[0], timestamp)

    def prepare(self, pairs: Sequence[Pair]) -> list[PreparedFrame]:
        """The first half of `track`, for a batch. It needs no map, so it can run ahead on another thread."""
        return prepare_frames(self.frontend, pairs, not self.settings.tracking.refine, self.classes)

    def classes(self, left: Array, right: Array | Deferred) -> Array | None:
        """(H, W) by the segmenter, if there is one."""
        if self._segmenter is None:
            return None
        found = plugins.per_pixel("segmenter", self._segmenter.classes, left, right)
        return from_movers(found) if found.dtype == bool else require_classes(found, self.settings.segmenter)

    def track_prepared(self, frame: PreparedFrame, timestamp: float) -> TrackResult:
        """The second half of `track`."""
        if not math.isfinite(timestamp):
            raise InputError(f"the timestamp must be a finite number of seconds, not {timestamp}")
        self._sameness.check(frame)
        if self._pool and isinstance(frame.right, Deferred) and self._odometry.history.keyframe_is_due:
            self._pool.submit(np.asarray, frame.right)  # while the left image is tracked
        self._finished, loops = None, self._closer.loops_in_effect
        self._step = (
            self._track_in_map(frame, timestamp)
            or self._relocalise(frame, timestamp)
            or self._start_afresh(frame, timestamp)
            or self._odometry.guess(frame, timestamp)
        )
        return self._result(closed_loop=self._closer.loops_in_effect > loops)

    def trajectory(self) -> Matrices:
        """(N, 4, 4) camera to world for every frame so far, after all optimisation. Asking changes nothing."""
        world = self._finish()
        return self.camera.for_rig(self._odometry.history.poses(world.world_from_keyframe[world.frozen :]))

    def point_cloud(self) -> PointCloud:
        """The points that several keyframes saw, in the frame of `trajectory`."""
        positions, brightness = self._finish().cloud(self.camera.fx * self.camera.baseline_m)
        return PointCloud(se3.transform(self.camera.rig_from_left, positions), brightness)

    def loops(self) -> list[Loop]:
        frames, frozen = np.array(self._odometry.history.keyframe_frames), self._mapper.map.frozen
        return [
            Loop(
                frames[[link.keyframe - frozen for link in links]],
                frames[[link.earlier - frozen for link in links]],
                self.camera.for_rig(np.array([link.earlier_from_keyframe for link in links])),
            )
            for links in self._closer.loops()
        ]

    def segments(self) -> Indices:
        """(N,) each frame's `TrackResult.segment`, now that all that could be joined are."""
        self._closer.wait()
        return self._odometry.history.by_frame(self._atlas.segments[self._mapper.map.frozen :])

    def save_map(self, path: str | Path, overwrite: bool = False) -> None:
        """For `localize`. The file is written whole or not at all."""
        if (world := self._finish()).keyframe_count == 0:
            raise InputError(f"{path}: there is no map to save, since no frame has been tracked")
        if len(self._places.signatures) != world.keyframe_count:
            raise InputError(f"{path}: the map cannot be saved, since its place recogniser failed")
        claim_map(Path(path), self.settings.input.localize, overwrite)
        saved = SavedMap(world, self._atlas.segments, self._places.signatures, self._opinion.pictures)
        write_map(Path(path), to_arrays(saved, self.camera.rig_from_left), self._maker)

    def sighting(self) -> Sighting:
        """What the newest frame was tracked by."""
        if (tracked := self._step.tracked) is None:
            return Sighting(np.empty((0, 3)), np.empty((0, 2)), np.empty((0, 2)))
        points = se3.transform(tracked.camera_from_world, tracked.positions)
        previous_xy = self.camera.project(se3.transform(self._step.last_from_camera, points))[:, :2]
        return Sighting(se3.transform(self.camera.rig_from_left, points), tracked.xy.copy(), previous_xy)

    def triangulate(self, measured: Matrix) -> Matrix:
        """(N, 3) columns, rows and disparities -> points in the camera's frame, less the calibration's known error."""
        ideal = lens_error.corrected(
            self.camera.intrinsics, self._mapper.calibration.terms, np.ascontiguousarray(measured, np.float64)
        )
        return se3.transform(self.camera.rig_from_left, self.camera.triangulate(ideal[:, :2], ideal[:, 2]))

    @property
    def track_length(self) -> float:
        """In how many frames a point is seen, on average, if it is found again at all."""
        return self._mapper.map.track_length

    @property
    def keyframe_share(self) -> float:
        """The share of the latest frames that became keyframes, and so needed their right image."""
        return self._odometry.history.keyframe_share

    @property
    def disparity_offset_px(self) -> float:
        """The calibration error found so far, which is added to every measured disparity."""
        return float(self._mapper.calibration.terms[lens_error.OFFSET])

    def _track_in_map(self, frame: PreparedFrame, timestamp: float) -> Step | None:
        step = self._odometry.track(frame, timestamp)
        if step and step.tracked and self._odometry.learn(frame, step.tracked):
            self._closer.wait()
            self._odometry.make_keyframe(frame, step.tracked)
            self._closer.keyframe_added(frame)
        return step

    def _relocalise(self, frame: PreparedFrame, timestamp: float) -> Step | None:
        found = self._closer.locate(frame)
        if not (found and self._odometry.restart(frame, timestamp)):
            return None
        self._closer.keyframe_added(frame, relocalised=found[0])
        return Step(Status.RELOCALISED, found[1])

    def _start_afresh(self, frame: PreparedFrame, timestamp: float) -> Step | None:
        """The first keyframe, or a new segment placed by guess. Neither would be in a saved map's frame."""
        self._closer.wait()
        if self._mapper.map.keyframe_count == 0 and self._odometry.restart(frame, timestamp):
            self._closer.keyframe_added(frame)
            return Step(Status.TRACKED)
        if not self._mapper.map.frozen and (start := self._odometry.restart_from_lost(frame, timestamp)):
            self._closer.keyframe_added(start)
            return self._track_in_map(frame, timestamp)
        return None

    def _result(self, closed_loop: bool) -> TrackResult:
        place, status, tracked = self._odometry.place, self._step.status, self._step.tracked
        covariance = (
            np.linalg.inv(tracked.information) if tracked else UNKNOWN_VARIANCE * (status is Status.LOST) * np.eye(6)
        )
        world_from_keyframe = self._closer.world_from_odometry @ self._mapper.world_from_keyframe
        return TrackResult(
            place.timestamp,
            status,
            pose=self.camera.for_rig(world_from_keyframe @ place.keyframe_from_camera),
            odometry_pose=self.camera.for_rig(place.odometry_from_camera),
            covariance=self.camera.covariance_for_rig(covariance),
            matches=tracked.matches if tracked else 0,
            inliers=len(tracked.points) if tracked else 0,
            is_keyframe=self._odometry.history.last_is_keyframe,
            segment=self._closer.segment,
            closed_loop=closed_loop,
        )

    def _finish(self) -> Map:
        if self._finished is None:
            self._closer.wait()
            world = self._mapper.map.moved_to(self._atlas.final_poses(self._mapper.best_keyframe_poses()))
            finish.fuse(world, self._atlas.links)
            if self._closer.loops() and self.settings.loops.final_iterations:
                finish.adjust_whole(world, self.camera, self._mapper.calibration.terms, self.settings)
            self._finished = world
        return self._finished

    def _load(self, path: Path) -> SavedMap:
        arrays = read_map(path, self._maker)
        if self.settings.match_check and "pictures" not in arrays:
            raise InputError(f"{path}: holds no pictures to check matches in, since it was made without --match-check")
        try:
            return from_arrays(arrays, self.camera.rig_from_left)
        except (ValueError, LookupError) as error:
            raise InputError(f"{path}: is damaged: {error}") from error
