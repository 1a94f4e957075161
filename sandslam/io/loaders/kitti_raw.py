"""What only KITTI's raw drives have: dates for timestamps, and OXTS for ground truth."""

from datetime import datetime
from pathlib import Path

import numpy as np

from sandslam.arrays import Vector
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.io.calibration.kitti import KittiCalibration
from sandslam.io.text import TABLE_MB, Table, content_lines, read_table, read_text
from sandslam.io.trajectory import Trajectory

OXTS_GAP_S = 0.01
OXTS_LIMITS = (89.999, 360.0, 1e5)
"""Latitude and longitude in degrees, and altitude in metres."""


def read_timestamps(path: Path) -> Vector:
    """Seconds since the file's first line."""
    dates = _read_dates(path)
    seconds = _seconds(dates, since=next(iter(dates.values())))
    Table(path, seconds[:, None], list(dates), header="", has_commas=False).require_ordered("time")
    return seconds


def _read_dates(path: Path) -> dict[int, datetime]:
    """By line number."""
    dates: dict[int, datetime] = {}
    for number, line in content_lines(read_text(path, TABLE_MB)):
        try:
            dates[number] = datetime.fromisoformat(" ".join(line.split())).replace(tzinfo=None)
        except ValueError:
            raise InputError(f"{path}, line {number}: expected a time such as 2011-09-26 13:04:32.351950336") from None
    if not dates:
        raise InputError(f"{path}: holds no times")
    return dates


def _seconds(dates: dict[int, datetime], since: datetime) -> Vector:
    return np.array([(date - since).total_seconds() for date in dates.values()])


def _packets_by_frame(drive: Path, camera_times: Path) -> dict[int, Path]:
    """A synchronised drive has a packet for each frame. An `_extract` one has ten, and the nearest in time is taken."""
    files = {int(file.stem): file for file in (drive / "oxts" / "data").glob("*.txt") if file.stem.isdecimal()}
    if not files:
        return {}
    is_extract = drive.name.endswith("_extract")
    frames = _read_dates(camera_times) if is_extract or camera_times.is_file() else {}
    if not (is_extract or 0 < 2 * len(frames) < max(files)):
        return dict(sorted(files.items()))
    from scipy.spatial import KDTree

    packets = _read_dates(drive / "oxts" / "timestamps.txt")
    wanted, offered = (_seconds(dates, since=min(frames.values()))[:, None] for dates in (frames, packets))
    gaps_s, nearest = KDTree(offered).query(wanted)
    return {frame: files[row] for frame, row in enumerate(nearest) if gaps_s[frame] < OXTS_GAP_S and row in files}


def oxts_truth(drive: Path, camera_times: Path, calibration: Path) -> Trajectory | None:
    """The GPS/IMU's poses, moved to rectified camera 0 and counted from the first; None if the drive has none."""
    if not (files := _packets_by_frame(drive, camera_times)):
        return None
    from pykitti import utils  # it imports pandas, which would hold up the first frame

    packets = []
    for file in files.values():
        rows = read_table(file).rows
        if rows.shape != (1, len(utils.OxtsPacket._fields)) or (np.abs(rows[0, :3]) >= OXTS_LIMITS).any():
            raise InputError(
                f"{file}: expected one row of {len(utils.OxtsPacket._fields)} numbers, latitude first,"
                " then longitude and altitude"
            )
        packets.append(utils.OxtsPacket(*rows[0]))
    mercator_scale = np.cos(np.radians(packets[0].lat))
    earth_from_imu = np.array([se3.compose(*utils.pose_from_oxts_packet(packet, mercator_scale)) for packet in packets])

    cameras = KittiCalibration(calibration, drive.parent)
    lidar_from_imu = cameras.motion_beside("calib_imu_to_velo.txt")
    camera_from_imu = cameras.camera_0_from_lidar() @ lidar_from_imu
    earth_from_camera = earth_from_imu @ se3.invert(se3.rigid(camera_from_imu))
    numbers = np.array(list(files))
    return Trajectory(se3.invert(earth_from_camera[0]) @ earth_from_camera, None, numbers, str(drive / "oxts"))
