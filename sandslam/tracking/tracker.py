"""Finding one frame's pose in the local map: descriptors associate, pixels measure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sandslam.arrays import Indices, Matrix, Vector
from sandslam.geometry import lens_error, se3
from sandslam.geometry.camera import StereoCamera
from sandslam.settings import TrackingSettings
from sandslam.tracking import coverage, movers, patches
from sandslam.tracking.descriptors import match
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.local_map import LocalMap, predict_warps, project, stretch_of
from sandslam.tracking.pose import PoseFit, consensus_poses, fit_pose

REFERENCE_FOCAL_PX = 700.0
WIDE_SEARCH = 5.0
NEARBY_RATIO, DISTANT_RATIO = 0.9, 0.8
"""How far a match must beat the runner-up, in a small window and in a large one."""
ROUGH_LOSS_SCALES = np.array([4.0, 2.0, 1.0, 0.7, 0.5, 0.5])
FINE_LOSS_SCALES = np.array([6.0, 3.0, 2.0, 2.0, 2.0])
WARP_LEEWAY = np.array([[0.1, 0.1, 10.0], [0.1, 0.1, 10.0]])
KEYPOINT_SIGMA_PX = 0.6
COVERAGE_OF_MAP, COVERAGE_OF_IMAGE, STEP_ERROR = 0.45, 0.25, 0.4
ABOVE_CHANCE = 5.0
"""Unrefined matches must be this many times as many as chance gives."""
CLEAR_LEAD = 1.1
"""A pose from a wider search must have this many times the support to win."""


@dataclass(frozen=True)
class Tracked:
    """A pose and its N inliers."""

    camera_from_world: Matrix
    information: Matrix
    """(6, 6) of a step (translation, rotation) in the camera's frame"""
    points: Indices
    """(N,) rows of the local map"""
    positions: Matrix
    """(N, 3) theirs, in the world"""
    keypoints: Indices
    """(N,) rows of the frame"""
    xy: Matrix
    """(N, 2) where each point was measured"""
    weights: Matrix
    """(N, 3) as the first three of a `BundleProblem`'s"""
    stretch: Vector
    """(N,) the factor, at least 1, by which each point's patch has grown or shrunk"""
    support: float
    """The sum of their votes."""
    matches: int
    """How many descriptor matches they were chosen from."""
    as_predicted: bool
    """Whether the motion model was enough."""


class Tracker:
    def __init__(self, camera: StereoCamera, settings: TrackingSettings) -> None:
        self._camera, self._settings = camera, settings
        self._pixel = camera.fx / REFERENCE_FOCAL_PX
        self._tolerance_px = settings.refine_radius_px * max(self._pixel, 1.0)

    def track(
        self, frame: PreparedFrame, local: LocalMap, predicted: Matrix, step_m: float, enough: float
    ) -> Tracked | None:
        """The best-supported pose, or None. `predicted` is `camera_from_world` by the motion model, `step_m` ahead.

        The search widens until a pose has `enough` support.
        """
        if min(len(frame.xy), len(local.ids)) < self._settings.min_inliers:
            return None
        best = None
        for attempt, rough in enumerate(self._rough_poses(frame, local, predicted)):
            found = self._measure(frame, local, rough, as_predicted=attempt == 0)
            if found and (best is None or found.support > CLEAR_LEAD * best.support):
                is_plain = found.as_predicted and (self._settings.refine or found.support >= enough)
                best = found if is_plain or self._is_believable(frame, local, found, predicted, step_m) else best
            if best and best.support >= enough:
                break
        return best

    def locate(self, frame: PreparedFrame, local: LocalMap, guess: Matrix | None) -> Tracked | None:
        """One rung of the ladder alone, in another pass's points: near a guess or, with none, anywhere."""
        if min(len(frame.xy), len(local.ids)) < self._settings.min_inliers:
            return None
        if guess is None:
            rough = next(self._consensus(frame, local, *self._associate_anywhere(frame, local)), None)
        else:
            rough = next(self._rough_poses(frame, local, guess))
        return None if rough is None else self._measure(frame, local, rough, as_predicted=guess is not None)

    def _is_believable(
        self, frame: PreparedFrame, local: LocalMap, found: Tracked, predicted: Matrix, step_m: float
    ) -> bool:
        """A wide search finds any repeated texture, but that matches in one part of the image alone.

        After a long step only far points are left, in few parts. That will do only near the prediction.
        """
        pose, cells = found.camera_from_world, coverage.cells_holding(frame, found.xy)
        if cells < COVERAGE_OF_MAP * coverage.cells_expected(self._camera, frame, local, pose, fresh_only=True):
            return False
        is_foreseen = np.linalg.norm((pose @ se3.invert(predicted))[:3, 3]) < STEP_ERROR * step_m
        return bool(is_foreseen) or cells >= COVERAGE_OF_IMAGE * coverage.cells_holding(frame, frame.xy)

    def _rough_poses(self, frame: PreparedFrame, local: LocalMap, predicted: Matrix) -> Iterator[Matrix]:
        """The ladder of recovery: near the prediction, far around it, and anywhere."""
        radius_px = self._settings.search_radius_px * self._pixel
        points, keypoints = self._associate(frame, local, predicted, radius_px, NEARBY_RATIO)
        yield self._fit_keypoints(frame, local, predicted, points, keypoints)

        wide = self._associate(frame, local, predicted, WIDE_SEARCH * radius_px, DISTANT_RATIO)
        yield from self._consensus(frame, local, *wide)
        yield from self._consensus(frame, local, *self._associate_anywhere(frame, local))

    def _associate_anywhere(self, frame: PreparedFrame, local: LocalMap) -> tuple[Indices, Indices]:
        anywhere, reach_px = np.zeros((len(local.ids), 2)), (np.inf, np.inf)
        matches = match(
            anywhere, local.descriptors, frame.xy, frame.descriptors, reach_px, local.match_distance, DISTANT_RATIO
        )
        return np.flatnonzero(matches >= 0), matches[matches >= 0]

    def _associate(
        self, frame: PreparedFrame, local: LocalMap, pose: Matrix, radius_px: float, max_ratio: float
    ) -> tuple[Indices, Indices]:
        """Rows of the local map, and the keypoints near their projections that they match."""
        height, width = frame.left.shape
        visible, xy = project(self._camera.intrinsics, local.lens_terms, pose, local.positions, width, height)
        wanted = local.descriptors[visible]
        matches = match(
            xy, wanted, frame.xy, frame.descriptors, (radius_px, radius_px), local.match_distance, max_ratio
        )
        return visible[matches >= 0], matches[matches >= 0]

    def _consensus(
        self, frame: PreparedFrame, local: LocalMap, points: Indices, keypoints: Indices
    ) -> Iterator[Matrix]:
        positions, xy = local.positions[points], frame.xy[keypoints]
        for pose in consensus_poses(self._camera, positions, xy, self._tolerance_px, self._settings.min_inliers):
            yield self._fit_keypoints(frame, local, pose, points, keypoints)

    def _fit_keypoints(
        self, frame: PreparedFrame, local: LocalMap, guess: Matrix, points: Indices, keypoints: Indices
    ) -> Matrix:
        weights = round_weights(len(points), self._tolerance_px)
        positions, xy = local.positions[points], frame.xy[keypoints]
        votes = local.votes[points] * movers.trust(frame.objects, keypoints)
        return fit_pose(self._camera, guess, positions, xy, weights, votes, ROUGH_LOSS_SCALES).camera_from_world

    def _measure(self, frame: PreparedFrame, local: LocalMap, rough: Matrix, as_predicted: bool) -> Tracked | None:
        """Match again around a rough pose, measure each match, and fit the pose to those."""
        points, keypoints = self._associate(frame, local, rough, self._tolerance_px, 1.0)
        matches, measure = len(points), self._align if self._settings.refine else self._as_detected
        usable, xy, weights, stretch = measure(frame, local, rough, points, keypoints)
        points, keypoints = points[usable], keypoints[usable]
        ideal_xy = lens_error.corrected(self._camera.intrinsics, local.lens_terms, xy)
        fit = self._fit_measured(frame, rough, local.positions[points], keypoints, ideal_xy, weights)
        agree = np.flatnonzero(fit.errors < self._settings.outlier_sigmas)
        if len(agree) < max(self._settings.min_inliers, ABOVE_CHANCE * self._by_chance(frame, local)):
            return None
        points, keypoints, xy, weights, stretch = (part[agree] for part in (points, keypoints, xy, weights, stretch))
        support = float(local.votes[points].sum())
        return Tracked(
            fit.camera_from_world,
            fit.information,
            points,
            local.positions[points],
            keypoints,
            xy,
            weights,
            stretch,
            support,
            matches,
            as_predicted,
        )

    def _fit_measured(
        self, frame: PreparedFrame, rough: Matrix, positions: Matrix, keypoints: Indices, xy: Matrix, weights: Matrix
    ) -> PoseFit:
        """What may move is first held against the motion that the rest gives. A mover's errors become infinite."""
        votes = movers.trust(frame.objects, keypoints)
        fit = fit_pose(self._camera, rough, positions, xy, weights, votes, FINE_LOSS_SCALES)
        if frame.objects is None:
            return fit
        still = movers.stand_still(frame.objects[keypoints], fit.errors)
        fit = fit_pose(self._camera, fit.camera_from_world, positions, xy, weights, 1.0 * still, FINE_LOSS_SCALES[2:])
        return replace(fit, errors=np.where(still, fit.errors, np.inf))

    def _by_chance(self, frame: PreparedFrame, local: LocalMap) -> float:
        """How many inliers any pose would get. Patch alignment lets none through."""
        in_window = len(frame.xy) * (2.0 * self._tolerance_px) ** 2 / frame.left.size
        return 0.0 if self._settings.refine else len(local.ids) * in_window * self._settings.chance_match

    def _align(
        self, frame: PreparedFrame, local: LocalMap, pose: Matrix, points: Indices, keypoints: Indices
    ) -> tuple[Indices, Matrix, Matrix, Vector]:
        """Which matches could be measured and, for those, `Tracked`'s xy, weights and stretch."""
        positions, tangents = local.positions[points], local.tangents[points]
        warps = predict_warps(self._camera.intrinsics, pose, positions, tangents, frame.xy[keypoints])
        aligned = patches.align(frame.left, local.patches[points], warps, WARP_LEEWAY)
        sharp = np.flatnonzero(aligned.correlation >= self._settings.min_correlation)
        return sharp, aligned.warps[sharp, :, 2], _whitening(aligned.covariance[sharp]), stretch_of(warps[sharp])

    def _as_detected(
        self, frame: PreparedFrame, local: LocalMap, pose: Matrix, points: Indices, keypoints: Indices
    ) -> tuple[Indices, Matrix, Matrix, Vector]:
        count = len(keypoints)
        return np.arange(count), frame.xy[keypoints], round_weights(count, KEYPOINT_SIGMA_PX), np.ones(count)


def round_weights(count: int, sigma_px: float) -> Matrix:
    """(N, 3) for errors of the same size in every direction."""
    return np.tile(np.array([1.0, 0.0, 1.0]) / sigma_px, (count, 1))


def _whitening(covariance: Matrix) -> Matrix:
    """(N, 3) covariances of alignments -> the upper triangular roots of their inverses."""
    xx, xy, yy = covariance.T
    first = np.sqrt(yy / (xx * yy - xy * xy))
    return np.column_stack([first, -first * xy / yy, 1.0 / np.sqrt(yy)])
