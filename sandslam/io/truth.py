"""Ground truth, matched to a sequence's frames and moved to its camera."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sandslam.arrays import Matrix
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.geometry.rectification import Rectifier, Rig
from sandslam.io.calibration import read_rig
from sandslam.io.loaders.rows import rows_for
from sandslam.io.recording import Recording, Shot, Stream
from sandslam.io.run_folder import MOVED_TRUTH
from sandslam.io.trajectory import Trajectory, read_trajectory
from sandslam.settings import InputSettings


def read_truth(
    path: Path, recording: Recording, shots: list[Shot] | Stream, rectifier: Rectifier, settings: InputSettings
) -> Trajectory:
    truth = read_trajectory(path)
    if truth.timestamps is None and truth.frame_numbers is None:
        if isinstance(shots, Stream) or recording.all_numbers is None:
            _require_a_row_each(truth, recording)
            truth = replace(truth, frame_numbers=np.arange(len(truth)))
        else:
            numbers = np.array([shot.number for shot in shots])
            truth = Trajectory(
                truth.poses[rows_for(numbers, recording.all_numbers, len(truth), path)], None, numbers, truth.name
            )
    seems_cameras = truth.timestamps is None or path.name == MOVED_TRUTH
    if settings.truth_frame == "camera" or (settings.truth_frame == "auto" and seems_cameras):
        return truth
    body_from_left = _body_from_left(recording, rectifier)
    if body_from_left is None and settings.truth_frame == "body":
        raise InputError(f"{path}: cannot be moved to the camera, since the calibration does not place the body")
    return truth if body_from_left is None else replace(truth, poses=truth.poses @ se3.rigid(body_from_left))


def _require_a_row_each(truth: Trajectory, recording: Recording) -> None:
    """After a gap, any row to spare may be a lost frame's, and would shift all the later ones."""
    if recording.may_skip and len(truth) != (frames := 1 + max(shot.number for shot in recording.shots)):
        raise InputError(
            f"{truth.name}: has {len(truth)} rows, but {recording.path} gives {frames} frames and has gaps:"
            " name a ground truth that has times"
        )


def _body_from_left(recording: Recording, rectifier: Rectifier) -> Matrix | None:
    """The recording's own calibration may know it, where the one that was named does not."""
    if rectifier.rig.body_from_left is not None or not recording.calib:
        return rectifier.rig.body_from_left
    own = recording.calib
    return (own if isinstance(own, Rig) else read_rig(own, rectifier.size, recording.kitti_camera)).body_from_left
