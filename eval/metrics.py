"""APE and RPE by evo, and drift."""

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
from sandslam.io.trajectory import Trajectory, read_trajectory

Poses: TypeAlias = Trajectory | Matrices | str | Path
RpeUnit: TypeAlias = Literal["frames", "metres"]

RELATIONS = {"m": metrics.PoseRelation.translation_part, "deg": metrics.PoseRelation.rotation_angle_deg}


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
    for unit, relation in RELATIONS.items():
        scores |= _statistics("ape", unit, metrics.APE(relation), true_path, aligned_path)
        scores |= _statistics("rpe", unit, metrics.RPE(relation, float(rpe_delta), delta_unit), true_path, our_path)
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
    return Trajectory(se3.rigid(poses), name=name)


def _statistics(name: str, unit: str, metric: Any, truth: PosePath3D, estimate: PosePath3D) -> dict[str, float | None]:
    try:
        metric.process_data((truth, estimate))
        values = metric.get_all_statistics()
    except FilterException:  # no two poses are that far apart
        values = {}
    return {
        f"{name}_{kind}_{unit}": float(values[kind]) if values else None for kind in ("rmse", "mean", "median", "max")
    }
