"""Deciding by geometry whether a frame shows a mapped place."""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Indices, Matrix
from sandslam.geometry import lens_error, se3
from sandslam.geometry.camera import StereoCamera
from sandslam.loops.opinion import SecondOpinion
from sandslam.mapping.calibration import Calibration
from sandslam.mapping.local import gather
from sandslam.mapping.map import Map, Observations
from sandslam.mapping.points import observe_tracked
from sandslam.settings import Settings
from sandslam.tracking import coverage
from sandslam.tracking.descriptors import chance_distance
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.tracker import Tracked, Tracker

NEIGHBOURS = 1
LEAST_OVERLAP = 0.6
"""The share of a view that counts as mapped, however little of it is: a glimpse proves nothing."""
SAME_DISPARITY_SHARE, SAME_DISPARITY_PX = 0.06, 0.7
DEPTHS_AGREE = 0.6


@dataclass(frozen=True)
class Link:
    """A keyframe's pose, measured against the points around an earlier one."""

    keyframe: int
    earlier: int
    earlier_from_keyframe: Matrix
    seen: Observations
    """Those points, as the later keyframe sees them."""
    anchors: Indices
    """Theirs at the time, which tells if an id has gone to another point since."""


class Verifier:
    """Two copies of a facade match as well as one. What stands around them, and how far away they are, does not."""

    def __init__(
        self, camera: StereoCamera, settings: Settings, world: Map, calibration: Calibration, opinion: SecondOpinion
    ) -> None:
        self._camera, self._settings, self._world, self._calibration = camera, settings, world, calibration
        self._tracker, self._opinion = Tracker(camera, settings.tracking), opinion

    def verify(
        self, frame: PreparedFrame, keyframe: int, earlier: int, expected: Matrix | None = None
    ) -> tuple[Link, Tracked] | None:
        """`keyframe` is the frame's own number. `expected` is a guess at `earlier_from_keyframe`, if there is one."""
        world, settings, around = self._world, self._settings, self._world.around(earlier, NEIGHBOURS)
        match_distance = chance_distance(frame.descriptors, settings.tracking.chance_match)
        local = gather(world, self._camera, world.seen_by(around), match_distance, self._calibration.terms)
        world_from_earlier = world.world_from_keyframe[earlier]
        guess = None if expected is None else se3.invert(world_from_earlier @ expected)
        tracked = self._tracker.locate(frame, local, guess)
        if not tracked or len(tracked.points) < settings.loops.min_inliers:
            return None
        mapped = coverage.cells_expected(self._camera, frame, local, tracked.camera_from_world, fresh_only=False)
        expected_cells = max(mapped, LEAST_OVERLAP * coverage.cells_holding(frame, frame.xy))
        if coverage.cells_holding(frame, tracked.xy) < settings.loops.min_coverage * expected_cells:
            return None
        seen = observe_tracked(self._camera, settings, frame, local, tracked)
        if self._depths_agreeing(seen, tracked) < DEPTHS_AGREE:
            return None
        in_earlier = se3.transform(se3.invert(world_from_earlier), tracked.positions)
        if not self._opinion.agrees(earlier, in_earlier, frame.left, tracked.xy):
            return None
        pose = se3.rigid(se3.invert(tracked.camera_from_world @ world_from_earlier))
        return Link(keyframe, earlier, pose, seen, world.anchor[seen.ids]), tracked

    def _depths_agreeing(self, seen: Observations, tracked: Tracked) -> float:
        """The share of the inliers that the right image shows at their mapped depth."""
        expected = self._camera.project(se3.transform(tracked.camera_from_world, tracked.positions))[:, 2]
        measured = lens_error.corrected(self._camera.intrinsics, self._calibration.terms, seen.measured)[:, 2]
        close = np.abs(measured - expected) < SAME_DISPARITY_PX + SAME_DISPARITY_SHARE * expected
        return float(np.mean(close & (seen.weights[:, 3] > 0.0)))
