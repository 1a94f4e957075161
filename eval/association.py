"""Deciding which estimated pose belongs to which true one."""

from dataclasses import replace

import numpy as np
from evo.core import sync

from sandslam.arrays import Indices, Vector
from sandslam.errors import InputError
from sandslam.io.sequence import parse_slice
from sandslam.io.trajectory import Trajectory

MAX_TIME_DIFFERENCE_S = 0.01


def associate(
    estimate: Trajectory, truth: Trajectory, max_time_difference_s: float = MAX_TIME_DIFFERENCE_S
) -> tuple[Indices, Indices]:
    """The rows that match: by time if both have times, by frame if either has an index, and else row by row."""
    if estimate.timestamps is not None and truth.timestamps is not None:
        ours, theirs = _by_time(estimate.timestamps, truth.timestamps, max_time_difference_s)
        spans = (f"{stamps.min():.3f} to {stamps.max():.3f} s" for stamps in (estimate.timestamps, truth.timestamps))
        basis = f"within {max_time_difference_s:g} s of each other (they span {' and '.join(spans)})"
    elif _has_numbers(estimate, truth) and _has_numbers(truth, estimate):
        _, ours, theirs = np.intersect1d(_numbers(estimate), _numbers(truth), return_indices=True)
        ours, theirs, basis = np.sort(ours), theirs[np.argsort(ours)], "of the same frame"
    elif len(estimate) == len(truth):
        ours = theirs = np.arange(len(truth))
        basis = "each"
    else:
        hint = ": say which rows of the truth apply with --frames A:B[:STEP], as they were given to the run"
        raise InputError(
            f"{estimate.name} has {len(estimate)} poses and {truth.name} has {len(truth)}, with no shared times or"
            f" frame index to match them by{hint if len(estimate) < len(truth) else ''}"
        )
    if len(ours) < 2:
        raise InputError(f"{estimate.name} and {truth.name} have {len(ours)} poses {basis}: scoring needs 2 or more")
    return ours, theirs


def rows_covered(estimate: Trajectory, truth: Trajectory, frames: str) -> Trajectory:
    """The slice of the truth that an estimate is for."""
    if estimate.frame_numbers is None and frames != ":":
        truth = replace(truth, frame_numbers=None)  # the chosen rows pair off with the estimate's
    elif estimate.frame_numbers is not None and truth.frame_numbers is None and truth.timestamps is None:
        truth = replace(truth, frame_numbers=np.arange(len(truth)))  # a slice must not renumber the frames
    if len(chosen := truth[parse_slice(frames)]) == 0:
        raise InputError(f"{truth.name}: frames {frames} selects none of its {len(truth)} poses")
    return chosen


def _has_numbers(one: Trajectory, other: Trajectory) -> bool:
    """A plain KITTI file's rows count as frames 0, 1, 2... against a trajectory that has an index."""
    return one.frame_numbers is not None or (other.frame_numbers is not None and one.timestamps is None)


def _numbers(trajectory: Trajectory) -> Indices:
    return np.arange(len(trajectory)) if trajectory.frame_numbers is None else trajectory.frame_numbers


def _by_time(ours: Vector, theirs: Vector, max_difference_s: float) -> tuple[Indices, Indices]:
    """As evo's commands do it: each stamp of the sparser trajectory takes the nearest of the denser."""
    if len(ours) > len(theirs):
        return _by_time(theirs, ours, max_difference_s)[::-1]
    order = np.argsort(theirs)
    sparse, dense = sync.matching_time_indices(ours, theirs[order], max_difference_s)
    return np.array(sparse, np.int64), order[np.array(dense, np.int64)]
