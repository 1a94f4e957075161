"""Where the keyframes lie in the world, by the links that have been accepted so far."""

import math

import numpy as np

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry import se3
from sandslam.loops import graph
from sandslam.loops.protocols import PoseGraphOptimiser
from sandslam.loops.verification import Link
from sandslam.mapping.map import Map

DRIFT_SHARE, DRIFT_RAD_PER_M = 0.05, math.radians(2.0) / 100.0
"""What odometry may be off by. It is mostly bias, so it grows with the path and no covariance shows it."""
SLACK_BASELINES, SLACK_RAD = 4.0, math.radians(8.0)
SIGHT_BASELINES = 30.0
"""How far apart two views of one place may be."""
DETOUR = 3.0
"""A revisit has come this many times as far as it is from the place. Less is only a long view ahead."""
LIVE_NODES, FINAL_NODES = 60, 400


class Atlas:
    """The map itself stays in odometry's frame, so that closing a loop never disturbs tracking or adjustment."""

    def __init__(self, world: Map, optimiser: PoseGraphOptimiser, baseline_m: float, segments: list[int]) -> None:
        self.links: list[Link] = []
        self.segments = segments
        """For each keyframe: 0 if measurements tie it to the map's first, or else which guess it hangs from."""
        self._world, self._baseline_m = world, baseline_m
        self._optimiser: PoseGraphOptimiser | None = optimiser
        self._world_from_odometry = [np.eye(4)] * len(segments)
        self._travelled_m = [0.0] * len(segments)
        self._next_segment = max(segments, default=-1) + 1

    @property
    def world_from_odometry(self) -> Matrix:
        """At the newest keyframe."""
        return self._world_from_odometry[-1] if self.segments else np.eye(4)

    def add_keyframe(self, link: Link | None) -> None:
        """The map's newest. One that starts a segment is placed by its link, if it has one, or else by guess."""
        keyframe, odometry = len(self.segments), self._world.world_from_keyframe
        self._world_from_odometry.append(self.world_from_odometry)
        step_m = np.linalg.norm(odometry[keyframe, :3, 3] - odometry[max(keyframe - 1, self._world.frozen), :3, 3])
        self._travelled_m.append(sum(self._travelled_m[-1:], float(step_m)))
        if link:
            self.segments.append(self.segments[link.earlier])
            self.accept([link], reshape=False)
        elif keyframe == self._world.segment_starts[-1]:
            self.segments.append(self._next_segment)
            self._next_segment += 1
        else:
            self.segments.append(self.segments[-1])

    def accept(self, links: list[Link], reshape: bool) -> None:
        """Move the newest keyframe to where its link says and, if asked, spread that move over the whole map."""
        self.links += links
        link, odometry = links[-1], self._world.world_from_keyframe
        kept, joined = sorted((self.segments[link.earlier], self.segments[link.keyframe]))
        if kept != joined:
            self.segments[:] = [kept if segment == joined else segment for segment in self.segments]
        if reshape or kept != joined:
            self._world_from_odometry = list(self._optimised(odometry, LIVE_NODES) @ se3.invert(odometry))
        else:
            world_from_keyframe = self._pose(link.earlier) @ link.earlier_from_keyframe
            self._world_from_odometry[-1] = se3.rigid(world_from_keyframe @ se3.invert(odometry[link.keyframe]))

    def final_poses(self, odometry: Matrices) -> Matrices:
        return self._optimised(odometry, FINAL_NODES)

    def could_revisit(self, earlier: int, measured: Matrix | None = None) -> bool:
        """Whether odometry allows the newest keyframe to be near an earlier one, or at `earlier_from_keyframe`."""
        keyframe = len(self.segments) - 1
        if self.segments[earlier] != self.segments[keyframe]:
            return not self._world.frozen  # a saved map's segments cannot be moved to meet
        expected = se3.invert(self._pose(earlier)) @ self._pose(keyframe)
        path_m = self._travelled_m[keyframe] - self._travelled_m[earlier]
        most_rad = SLACK_RAD + DRIFT_RAD_PER_M * path_m
        most_m = SLACK_BASELINES * self._baseline_m + (DRIFT_SHARE + most_rad / 2.0) * path_m
        if earlier >= self._world.frozen and DETOUR * np.linalg.norm(expected[:3, 3]) > path_m:
            return False
        if measured is None:
            return bool(np.linalg.norm(expected[:3, 3]) < most_m + SIGHT_BASELINES * self._baseline_m)
        return se3.within(se3.invert(expected) @ measured, most_m, most_rad)

    def _pose(self, keyframe: int) -> Matrix:
        return np.asarray(self._world_from_odometry[keyframe] @ self._world.world_from_keyframe[keyframe])

    def _optimised(self, odometry: Matrices, nodes: int) -> Matrices:
        optimiser, self._optimiser = self._optimiser, None  # one that fails does so once, and costs no pose
        poses = graph.optimised(self._world, odometry, self.links, optimiser, self._baseline_m, nodes)
        self._optimiser = optimiser
        return poses
