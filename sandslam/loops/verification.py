"""Deciding by geometry whether a frame shows a mapped place."""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Indices, Matrix
from sandslam.geometry import se3
from sandslam.geometry.camera import StereoCamera
from sandslam.mapping.local import gather
from sandslam.mapping.map import Map, Observations
from sandslam.mapping.points import observe_tracked
from sandslam.settings import Settings
from sandslam.tracking.descriptors import chance_distance
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.local_map import LocalMap, project
from sandslam.tracking.tracker import Tracked, Tracker

NEIGHBOURS = 1
CELLS = 6
"""Across the image, and down it."""
POINTS_TO_EXPECT_A_MATCH = 5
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

    def __init__(self, camera: StereoCamera, settings: Settings, world: Map) -> None:
        self._camera, self._settings, self._world = camera, settings, world
        self._tracker = Tracker(camera, settings.tracking)

    def verify(
        self, frame: PreparedFrame, keyframe: int, earlier: int, expected: Matrix | None = None
    ) -> tuple[Link, Tracked] | None:
        """`keyframe` is the frame's own number. `expected` is a guess at `earlier_from_keyframe`, if there is one."""
        world, settings, segment = self._world, self._settings, self._world.segment_of(earlier)
        around = range(max(earlier - NEIGHBOURS, segment.start), min(earlier + NEIGHBOURS + 1, segment.stop))
        match_distance = chance_distance(frame.descriptors, settings.tracking.chance_match)
        local = gather(world, self._camera, world.seen_by(around), match_distance)
        world_from_earlier = world.world_from_keyframe[earlier]
        guess = None if expected is None else se3.invert(world_from_earlier @ expected)
        tracked = self._tracker.locate(frame, local, guess)
        if not tracked or len(tracked.points) < settings.loops.min_inliers:
            return None
        if self._coverage(frame, local, tracked) < settings.loops.min_coverage:
            return None
        seen = observe_tracked(self._camera, settings, frame, local, tracked)
        if self._depths_agreeing(seen, tracked) < DEPTHS_AGREE:
            return None
        pose = se3.rigid(se3.invert(tracked.camera_from_world @ world_from_earlier))
        return Link(keyframe, earlier, pose, seen, world.anchor[seen.ids]), tracked

    def _coverage(self, frame: PreparedFrame, local: LocalMap, tracked: Tracked) -> float:
        """Of the parts of the image where the map has points, the share where any was found."""
        height, width = frame.left.shape
        _, expected_xy = project(self._camera.intrinsics, tracked.camera_from_world, local.positions, width, height)
        cells = ((CELLS * xy / [width, height]).astype(np.int64) @ [1, CELLS] for xy in (expected_xy, tracked.xy))
        expected, found = (np.bincount(each, minlength=CELLS**2) for each in cells)
        return float(np.count_nonzero(found) / np.count_nonzero((expected >= POINTS_TO_EXPECT_A_MATCH) | (found > 0)))

    def _depths_agreeing(self, seen: Observations, tracked: Tracked) -> float:
        """The share of the inliers that the right image shows at their mapped depth."""
        expected = self._camera.project(se3.transform(tracked.camera_from_world, tracked.positions))[:, 2]
        close = np.abs(seen.measured[:, 2] - expected) < SAME_DISPARITY_PX + SAME_DISPARITY_SHARE * expected
        return float(np.mean(close & (seen.weights[:, 3] > 0.0)))
