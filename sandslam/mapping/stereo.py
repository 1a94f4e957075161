"""Stereo matching: by correlation along the row and sub-pixel alignment, or by descriptor alone."""

from dataclasses import dataclass

import numpy as np

from sandslam.arrays import Image, Indices, Mask, Matrix, Patches, Pixels, Vector
from sandslam.jit import kernel
from sandslam.tracking import patches
from sandslam.tracking.descriptors import chance_distance, match
from sandslam.tracking.frame import PreparedFrame
from sandslam.tracking.tracker import KEYPOINT_SIGMA_PX

SEARCH_RADIUS = 3
SEARCH_SIDE = 2 * SEARCH_RADIUS + 1
DISTINCT_RATIO = 0.7
"""The best place's misfit over that of the best place elsewhere on the row."""
MAX_ROW_ERROR_PX = 1.5
# A surface's slant stretches and shears the patch along the row. Rows only miss each other by what
# rectification left over.
WARP_LEEWAY = np.array([[0.1, 0.2, 10.0], [1e-3, 1e-3, 0.3]])


@dataclass(frozen=True)
class StereoMatches:
    found: Mask
    """(N,) the other fields mean something only where this is set"""
    disparity: Vector
    weight: Vector
    """(N,) one over the disparity's standard deviation"""
    slope: Matrix
    """(N, 2) the disparity's change per column and per row"""
    patches: Patches


def match_stereo(frame: PreparedFrame, xy: Matrix, ranges: Matrix, min_correlation: float) -> StereoMatches:
    """Find (N, 2) pixels of the left image in the right one, each within its (lowest, highest) disparity."""
    centres, right = np.rint(xy).astype(np.int64), np.asarray(frame.right)
    templates = patches.cut(frame.left, centres)
    warps = np.tile(np.eye(2, 3), (len(xy), 1, 1))
    warps[:, :, 2] = centres
    warps[:, 0, 2] -= _search_rows(right, templates, centres, np.rint(ranges).astype(np.int64))
    aligned = patches.align(right, templates, warps, WARP_LEEWAY)

    disparity, row_error = (centres - aligned.warps[:, :, 2]).T
    slope = [1.0, 0.0] - aligned.warps[:, 0, :2]
    disparity = disparity + np.sum(slope * (xy - centres), axis=1)
    found = (aligned.correlation >= min_correlation) & (np.abs(row_error) < MAX_ROW_ERROR_PX)
    weight = 1.0 / np.sqrt(aligned.covariance[:, 0])
    return StereoMatches(found, disparity, weight, slope, templates)


def match_stereo_keypoints(frame: PreparedFrame, keypoints: Indices, ranges: Matrix, chance: float) -> StereoMatches:
    """The same from the right image's keypoints. The ranges are all equally wide."""
    xy, right = frame.xy[keypoints], frame.right_keypoints
    assert right is not None
    matches = np.full(len(xy), -1)
    if len(xy) and len(right.xy):
        middles = xy - np.outer(ranges.mean(axis=1), [1.0, 0.0])
        reach_px, limit = (float(np.ptp(ranges[0])) / 2.0, MAX_ROW_ERROR_PX), chance_distance(frame.descriptors, chance)
        matches = match(
            middles, frame.descriptors[keypoints], right.xy, right.descriptors, reach_px, limit, DISTINCT_RATIO
        )
    found, disparity = matches >= 0, np.zeros(len(xy))
    disparity[found] = xy[found, 0] - right.xy[matches[found], 0]
    weight, templates = np.full(len(xy), 1.0 / KEYPOINT_SIGMA_PX), patches.cut(frame.left, np.rint(xy).astype(np.int64))
    return StereoMatches(found, disparity, weight, np.zeros_like(xy), templates)


@kernel
def _search_rows(right: Image, templates: Patches, centres: Pixels, ranges: Pixels) -> Vector:
    """The whole-pixel disparity at which each patch's middle correlates best; NaN if no place stands out."""
    height, width = right.shape
    disparities, rim = np.full(len(centres), np.nan), patches.STORED_SIDE // 2 - SEARCH_RADIUS
    products, scores = np.zeros(width, np.float32), np.zeros(width, np.float32)
    sums, squares = np.zeros(width, np.float32), np.zeros(width, np.float32)
    row, template = np.zeros(width, np.float32), np.zeros((SEARCH_SIDE, SEARCH_SIDE), np.float32)

    for i in range(len(centres)):
        x, y = centres[i, 0], centres[i, 1]
        first, last = max(x - ranges[i, 1], SEARCH_RADIUS), min(x - ranges[i, 0], width - 1 - SEARCH_RADIUS)
        count = last - first + 1
        if count < 1 or not SEARCH_RADIUS <= y < height - SEARCH_RADIUS:
            continue
        mean, energy = 0.0, 1e-3
        for a in range(SEARCH_SIDE):
            for b in range(SEARCH_SIDE):
                mean += templates[i, rim + a, rim + b] / SEARCH_SIDE**2
        for a in range(SEARCH_SIDE):
            for b in range(SEARCH_SIDE):
                template[a, b] = templates[i, rim + a, rim + b] - mean
                energy += template[a, b] ** 2

        for k in range(count + SEARCH_SIDE - 1):
            products[k] = sums[k] = squares[k] = 0.0
        for a in range(SEARCH_SIDE):
            pixels = right[y - SEARCH_RADIUS + a, first - SEARCH_RADIUS :]
            for k in range(count + SEARCH_SIDE - 1):
                value = row[k] = np.float32(pixels[k]) - np.float32(mean)
                sums[k] += value
                squares[k] += value * value
            for k in range(count):
                product = products[k]
                for b in range(SEARCH_SIDE):
                    product += template[a, b] * row[k + b]
                products[k] = product
        for k in range(count):
            total = square = np.float32(0.0)
            for b in range(SEARCH_SIDE):
                total, square = total + sums[k + b], square + squares[k + b]
            spread = square - total * total / np.float32(SEARCH_SIDE**2) + np.float32(1.0)
            scores[k] = products[k] / np.sqrt(np.float32(energy) * spread)

        best, rival = 0, -1.0
        for k in range(count):
            if scores[k] > scores[best]:
                best = k
        for k in range(count):
            if abs(k - best) > 2:
                rival = max(rival, scores[k])
        if 1.0 - scores[best] < DISTINCT_RATIO * (1.0 - rival):
            disparities[i] = x - first - best
    return disparities
