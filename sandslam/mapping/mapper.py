"""Keeping the map: when to add a keyframe, what to cull, and adjustment beside tracking."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cache, partial

import numpy as np

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.geometry.camera import StereoCamera
from sandslam.mapping import window
from sandslam.mapping.local import gather
from sandslam.mapping.map import Map, Observations
from sandslam.mapping.offset import DisparityOffset
from sandslam.mapping.points import find_new_points, observe_tracked
from sandslam.settings import Settings
from sandslam.tracking.descriptors import chance_distance
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.local_map import LocalMap
from sandslam.tracking.tracker import Tracked

FOUND_AGAIN = 0.4
"""The share of a keyframe's points that the next frame should find, at the least."""


class Mapper:
    """Only the tracking thread changes the map.

    An adjustment is merged when the next keyframe is due, however early it finished, so no result depends on
    timing. Poses are given to the mapper relative to the newest keyframe, and move with it.
    """

    def __init__(
        self, camera: StereoCamera, settings: Settings, adjuster: BundleAdjuster, pool: Executor | None
    ) -> None:
        self.map = Map()
        self.local: LocalMap | None = None
        self.offset = DisparityOffset()
        self._camera, self._settings, self._adjuster, self._pool = camera, settings, adjuster, pool
        self._segment_start = 0
        self._most_tracked = 0.0
        self._pending: Callable[[], window.Solution] | None = None

    @property
    def newest_keyframe(self) -> int:
        return self.map.keyframe_count - 1

    @property
    def world_from_keyframe(self) -> Matrix:
        """The newest keyframe's pose."""
        return self.map.world_from_keyframe[-1].copy() if self.map.keyframe_count else np.eye(4)

    def start_segment(self, frame: PreparedFrame, keyframe_from_camera: Matrix) -> bool:
        """Begin mapping afresh from one stereo pair, if it shows enough depth."""
        points, measured, weights = find_new_points(
            self._camera, self._settings, frame, np.empty((0, 2)), self.offset.px
        )
        if np.count_nonzero(measured[:, 2] > 1.0) < 2 * self._settings.tracking.min_inliers:
            return False
        self._merge()
        self._segment_start = self.map.keyframe_count
        self._add_keyframe(frame, keyframe_from_camera, Observations(self.map.add_points(points), measured, weights))
        return True

    def trial_map(self, frame: PreparedFrame) -> LocalMap | None:
        """The local map that `start_segment` would make, in the frame's own coordinates. Nothing changes."""
        trial = Mapper(self._camera, self._settings, self._adjuster, None)
        trial.offset = self.offset
        trial.start_segment(frame, np.eye(4))
        return trial.local

    def update(self, frame: PreparedFrame, tracked: Tracked, keyframe_from_camera: Matrix) -> bool:
        """Learn from a tracked frame, and say whether it became a keyframe."""
        local, settings = self.local, self._settings
        assert local is not None
        ids = local.ids[tracked.points]
        local.descriptors[tracked.points] = self.map.descriptor[ids] = frame.descriptors[tracked.keypoints]
        self.map.count_sightings(ids)
        worn = tracked.stretch > settings.mapping.max_patch_scale
        self._most_tracked = max(self._most_tracked, len(ids))
        if np.count_nonzero(~worn) >= settings.mapping.keyframe_overlap * self._most_tracked:
            return False

        seen = observe_tracked(self._camera, settings, frame, local, tracked)
        points, measured, weights = find_new_points(self._camera, settings, frame, tracked.xy[~worn], self.offset.px)
        self._merge()
        self.map.retired[ids[worn]] = True
        seen = seen.where(self.map.views[ids] > 0)  # the merge may have dropped a point altogether
        created = Observations(self.map.add_points(points), measured, weights)
        self._add_keyframe(frame, keyframe_from_camera, Observations.join([seen, created]))
        return True

    def best_keyframe_poses(self) -> Matrices:
        """(K, 4, 4) `world_from_keyframe` by all that is known now. Asking changes nothing."""
        poses, offset = self.map.world_from_keyframe.copy(), self.offset.copy()
        if solution := self._await_solution():
            window.move_keyframes(poses, solution)
            offset.update(solution.offset, self.newest_keyframe)
        return offset.corrected(poses)

    def _add_keyframe(self, frame: PreparedFrame, keyframe_from_camera: Matrix, observations: Observations) -> None:
        settings = self._settings
        self.map.add_keyframe(se3.rigid(self.world_from_keyframe @ keyframe_from_camera), observations)
        self._most_tracked = FOUND_AGAIN * len(observations.ids)

        leaving = self.newest_keyframe - settings.mapping.local_keyframes
        if leaving >= 0:  # cull the points that leave the local map with no second keyframe having seen them
            self.map.drop_observations(leaving, self.map.views[self.map.observations[leaving].ids] == 1)
        if settings.adjustment.iterations:
            self._start_adjustment()
        match_distance = chance_distance(frame.descriptors, settings.tracking.chance_match)
        self.local = gather(self.map, self._camera, max(leaving + 1, self._segment_start), match_distance)

    def _start_adjustment(self) -> None:
        settings = self._settings.adjustment
        if due := window.snapshot(self.map, self._camera, self._segment_start, self.offset.px, settings):
            job = partial(window.solve, due, self._adjuster, settings.iterations)
            self._pending = cache(job) if self._pool is None else self._pool.submit(job).result

    def _await_solution(self) -> window.Solution | None:
        pending, self._pending = self._pending, None  # an adjuster that raises does so once
        solution = pending() if pending else None
        self._pending = pending
        return solution

    def _merge(self) -> None:
        if solution := self._await_solution():
            self._pending = None
            window.merge(self.map, solution, self._settings.tracking.outlier_sigmas)
            self.offset.update(solution.offset, self.newest_keyframe)
