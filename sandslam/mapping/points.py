"""What a new keyframe sees: the points that it tracked, and new ones in the gaps between them."""

import math

import numpy as np

from sandslam.arrays import Indices, Matrix, Vector
from sandslam.geometry import lens_error, se3
from sandslam.geometry.camera import StereoCamera
from sandslam.jit import kernel
from sandslam.mapping.map import NewPoints, Observations
from sandslam.mapping.stereo import StereoMatches, match_stereo, match_stereo_keypoints
from sandslam.settings import Settings
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.local_map import LocalMap
from sandslam.tracking.tracker import KEYPOINT_SIGMA_PX, Tracked, round_weights

DISPARITY_SLACK_PX = 3.0
SPACING = 0.4
"""The least distance between points, as a share of what an even grid of them would have."""
TRIES_PER_POINT = 1.3
RANK_JITTER = 3.0
"""Keypoints whose ranks are within this factor count as equally good, and the seed orders them."""
FEWEST_NEW = 0.2
"""The share of its points that a keyframe adds even when it has enough."""
SLANT_SHOWS_PX = 3.0
"""A surface with less disparity than this is taken to face the camera."""
STEEPEST_SLOPE = 0.05
FIRST_VIEW_SIGMA_PX = 0.2


def observe_tracked(
    camera: StereoCamera, settings: Settings, frame: PreparedFrame, local: LocalMap, tracked: Tracked
) -> Observations:
    """Add a disparity to each tracked point that the right image shows where it should."""
    expected = camera.project(se3.transform(tracked.camera_from_world, local.positions[tracked.points]))[:, 2:]
    ranges = expected + np.array([-DISPARITY_SLACK_PX, DISPARITY_SLACK_PX])
    stereo = _stereo(settings, frame, tracked.keypoints, tracked.xy, ranges)
    return Observations(
        local.ids[tracked.points],
        np.column_stack([tracked.xy, np.where(stereo.found, stereo.disparity, 0.0)]),
        np.column_stack([tracked.weights, np.where(stereo.found, stereo.weight, 0.0)]),
    )


def find_new_points(
    camera: StereoCamera, settings: Settings, frame: PreparedFrame, taken_xy: Matrix, lens_terms: Vector
) -> tuple[NewPoints, Matrix, Matrix]:
    """Triangulate the best keypoints that are clear of `taken_xy`: the points, their measurements and weights."""
    height, width = frame.left.shape
    target = settings.mapping.points_per_keyframe
    spacing_px = SPACING * math.sqrt(width * height / target)
    tries = int(TRIES_PER_POINT * max(target - len(taken_xy), FEWEST_NEW * target))
    order = np.argsort(frame.rank * np.random.default_rng(settings.seed).uniform(1.0, RANK_JITTER, len(frame.rank)))
    keypoints = _clear_keypoints(frame.xy, order, taken_xy, spacing_px, width, height)[:tries]

    refine = settings.tracking.refine
    xy = np.rint(frame.xy[keypoints]) if refine else frame.xy[keypoints]  # a refined point is the centre of its patch
    ranges = np.tile([-1.0, camera.fx / settings.mapping.nearest_baselines], (len(xy), 1))
    stereo = _stereo(settings, frame, keypoints, xy, ranges)
    found = np.flatnonzero(stereo.found)
    xy, disparity = xy[found], stereo.disparity[found]
    slopes = stereo.slope[found] * (disparity / (disparity**2 + SLANT_SHOWS_PX**2))[:, None]
    ideal = lens_error.corrected(camera.intrinsics, lens_terms, measured := np.column_stack([xy, disparity]))
    points = NewPoints(
        position=camera.triangulate(ideal[:, :2], ideal[:, 2]),
        slope=np.clip(slopes, -STEEPEST_SLOPE, STEEPEST_SLOPE),
        patch=stereo.patches[found],
        descriptor=frame.descriptors[keypoints[found]],
    )
    weights = round_weights(len(found), FIRST_VIEW_SIGMA_PX if refine else KEYPOINT_SIGMA_PX)
    return points, measured, np.column_stack([weights, stereo.weight[found]])


def _stereo(settings: Settings, frame: PreparedFrame, keypoints: Indices, xy: Matrix, ranges: Matrix) -> StereoMatches:
    if settings.tracking.refine:
        return match_stereo(frame, xy, ranges, settings.tracking.min_correlation)
    return match_stereo_keypoints(frame, keypoints, ranges, settings.tracking.chance_match)


@kernel
def _clear_keypoints(
    xy: Matrix, order: Indices, taken_xy: Matrix, spacing_px: float, width: int, height: int
) -> Indices:
    """Those keypoints, in order, that keep their distance from the taken places and from each other."""
    blocked = np.zeros((height // 2 + 1, width // 2 + 1), np.bool_)  # at half resolution
    chosen, count, reach = np.empty(len(order), np.int64), 0, int(spacing_px / 2)
    for n in range(-len(taken_xy), len(order)):
        x, y = taken_xy[n] if n < 0 else xy[order[n]]
        if not (0.0 <= x < width and 0.0 <= y < height):
            continue
        column, row = int(x / 2), int(y / 2)
        if n >= 0:
            if blocked[row, column]:
                continue
            chosen[count] = order[n]
            count += 1
        blocked[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = True
    return chosen[:count]
