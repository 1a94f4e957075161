"""APE and RPE by evo, and drift."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from evo.core import metrics
from evo.core.filters import FilterException
from evo.core.trajectory import PosePath3D
from evo.core.units import Unit

from sandslam.arrays import Matrices
from sandslam.errors import InputError
from sandslam.eval import drift
from sandslam.eval.alignment import Alignment, fit
from sandslam.eval.association import MAX_TIME_DIFFERENCE_S, associate
from sandslam.geometry import se3
from sandslam.io import run_folder
from sandslam.io.trajectory import ROTATION_TOLERANCE, Trajectory, read_trajectory

Poses: TypeAlias = Trajectory | Matrices | str | Path
RpeUnit: TypeAlias = Literal["frames", "metres"]


def evaluate(
    estimate: Poses,
    truth: Poses,
    *,
    alignment: Alignment = "se3",
    rpe_delta: float = 1.0,
    rpe_unit: RpeUnit = "frames",
    max_time_difference_s: float = MAX_TIME_DIFFERENCE_S,
) -> dict[str, Any]:
    """Score a trajectory, a file, a run's folder or (N, 4, 4) poses. A score that the path is too short for is None."""
    if rpe_unit not in ("frames", "metres") or not 0 < rpe_delta < np.inf or (rpe_unit == "frames" and rpe_delta % 1):
        raise InputError(f"RPE needs a whole number of frames or a length in metres, not {rpe_delta:g} {rpe_unit}")
    estimate, truth = as_trajectory(estimate, "the estimate"), as_trajectory(truth, "the truth")
    rows, true_rows = associate(estimate, truth, max_time_difference_s)
    ours, theirs = estimate.poses[rows], truth.poses[true_rows]
    move = fit(ours, theirs, alignment)
    aligned, ours = move.moved(ours), se3.compose(ours[:, :3, :3], move.scale * ours[:, :3, 3])

    scores: dict[str, Any] = {
        "poses": len(ours),
        "unmatched_poses": max(len(estimate) - len(ours), 0),
        "path_length_m": float(drift.travelled_m(theirs)[-1]),
        "estimate_length_m": float(drift.travelled_m(ours)[-1]),
        "alignment": alignment,
        "scale": move.scale,
        "straight_path": move.rolled is not None,
        "rpe_delta": rpe_delta,
        "rpe_unit": rpe_unit,
    }
    true_path, aligned_path, our_path = (PosePath3D(poses_se3=list(poses)) for poses in (theirs, aligned, ours))
    delta_unit = Unit.frames if rpe_unit == "frames" else Unit.meters
    ape, rpe = metrics.APE(), metrics.RPE(delta=float(rpe_delta), delta_unit=delta_unit)
    scores |= _statistics("ape", ape, (true_path, aligned_path), lambda: se3.invert(theirs) @ aligned)
    scores |= _statistics("rpe", rpe, (true_path, our_path), lambda: np.array(rpe.E))
    for name, segments in (("drift", drift.DEVKIT), ("short_drift", drift.SHORT)):
        scores[f"{name}_percent"], scores[f"{name}_deg_per_100m"] = drift.drift(ours, theirs, segments)
    return scores


def as_trajectory(poses: Poses, name: str = "the trajectory") -> Trajectory:
    if isinstance(poses, Trajectory):
        return poses
    if isinstance(poses, str | Path):
        return run_folder.read(Path(poses)).trajectory if Path(poses).is_dir() else read_trajectory(poses)
    poses = np.asarray(poses, np.float64)
    if poses.shape[1:] != (4, 4) or not np.isfinite(poses).all():
        raise InputError(f"{name} must be finite (N, 4, 4) poses; its shape is {poses.shape}")
    rigid = se3.rigid(poses)
    if len(bent := np.flatnonzero(np.abs(rigid - poses).max(axis=(1, 2)) > ROTATION_TOLERANCE)):
        raise InputError(f"{name}, pose {bent[0]}: its 3x3 part is not a rotation, or its last row is not 0 0 0 1")
    return Trajectory(rigid, name=name)


def _statistics(
    name: str, metric: Any, paths: tuple[PosePath3D, PosePath3D], error_poses: Callable[[], Matrices]
) -> dict[str, float | None]:
    """evo would take the angles one by one, in three times as long as all the rest."""
    by_unit: dict[str, dict[str, float]] = {"m": {}, "deg": {}}
    with suppress(FilterException):  # no two poses are that far apart
        metric.process_data(paths)
        by_unit["m"] = metric.get_all_statistics()
        metric.error = np.degrees(se3.angle_rad(error_poses()))
        by_unit["deg"] = metric.get_all_statistics()
    return {
        f"{name}_{kind}_{unit}": float(values[kind]) if values else None
        for unit, values in by_unit.items()
        for kind in ("rmse", "mean", "median", "max")
    }
