"""Association: comparing descriptors, whether they are bits or floats."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from sandslam.arrays import Array, Descriptors, Indices, Matrix, Vector
from sandslam.jit import count_bits, kernel

UNRELATED_PAIRS = 4096


def pack(descriptors: Array, metric: str) -> Descriptors:
    """The form that kernels take: 64-bit words for "hamming", float32 for "l2"."""
    if metric == "l2":
        return np.array(descriptors, np.float32, order="C")
    padded = np.zeros((len(descriptors), -(-descriptors.shape[1] // 8) * 8), np.uint8)
    padded[:, : descriptors.shape[1]] = descriptors
    return padded.view(np.uint64)


def chance_distance(descriptors: Descriptors, share: float) -> float:
    """The distance that `share` of the pairs of different keypoints in one image fall under.

    Matching needs no other threshold, so it works for any descriptor at any scale.
    """
    distances = _unrelated_distances(descriptors)
    return float(np.partition(distances, rank := int(share * len(distances)))[rank])


def distance(a: Descriptors, i: int, b: Descriptors, j: int) -> float:
    """Hamming or Euclidean, by the type of the rows. It exists only inside kernels."""
    raise NotImplementedError


@overload(distance, jit_options={"fastmath": True, "forceinline": True})  # type: ignore[untyped-decorator]
def _distance_for(a: Any, i: Any, b: Any, j: Any) -> Callable[[Any, Any, Any, Any], float]:
    def hamming(a: Any, i: Any, b: Any, j: Any) -> float:
        bits = np.uint64(0)
        for k in range(a.shape[1]):
            bits += count_bits(a[i, k] ^ b[j, k])
        return float(bits)

    def euclidean(a: Any, i: Any, b: Any, j: Any) -> float:
        total = np.float32(0.0)
        for k in range(a.shape[1]):
            total += (a[i, k] - b[j, k]) * (a[i, k] - b[j, k])
        return float(np.sqrt(total))

    return hamming if a.dtype == numba.uint64 else euclidean


@kernel
def _unrelated_distances(descriptors: Descriptors) -> Vector:
    count, distances = len(descriptors), np.empty(UNRELATED_PAIRS)
    for n in range(UNRELATED_PAIRS):
        i = n % count
        distances[n] = distance(descriptors, i, descriptors, (i + 1 + n * 7919 % max(count - 1, 1)) % count)
    return distances


@kernel
def match(
    expected_xy: Matrix,
    wanted: Descriptors,
    xy: Matrix,
    descriptors: Descriptors,
    reach_px: tuple[float, float],
    max_distance: float,
    max_ratio: float,
) -> Indices:
    """For each wanted descriptor, the closest keypoint within (columns, rows) of where it is expected, or -1.

    Keypoints are sorted by row. A match must beat the runner-up by `max_ratio`, and a keypoint goes to its
    closest claimant alone.
    """
    matches, owners, claims = np.full(len(wanted), -1), np.full(len(xy), -1), np.full(len(xy), np.inf)
    for i in range(len(wanted)):
        x, y = expected_xy[i, 0], expected_xy[i, 1]
        first, end = 0, len(xy)
        while first < end:
            middle = (first + end) // 2
            first, end = (middle + 1, end) if xy[middle, 1] < y - reach_px[1] else (first, middle)
        best, closest, runner_up = -1, np.inf, np.inf
        for j in range(first, len(xy)):
            if xy[j, 1] > y + reach_px[1]:
                break
            if abs(xy[j, 0] - x) <= reach_px[0]:
                apart = distance(wanted, i, descriptors, j)
                if apart < closest:
                    best, closest, runner_up = j, apart, closest
                elif apart < runner_up:
                    runner_up = apart
        if best >= 0 and closest <= min(max_distance, max_ratio * runner_up) and closest < claims[best]:
            if owners[best] >= 0:
                matches[owners[best]] = -1
            matches[i], owners[best], claims[best] = best, i, closest
    return matches
