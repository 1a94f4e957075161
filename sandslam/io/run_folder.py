"""The folder that a run leaves behind."""

import csv
import io
import json
import platform
import sys
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np

from sandslam.errors import InputError, cause_of, one_line
from sandslam.io.config import to_yaml
from sandslam.io.files import claim_file
from sandslam.io.trajectory import kitti_text, tum_text
from sandslam.results import PointCloud, Run, Status

FORMAT_VERSION = 1
SUMMARY = "run.json"
FILES = (
    SUMMARY,
    "trajectory.txt",
    "trajectory.tum",
    "frames.csv",
    "config.yaml",
    "map.ply",
    "trajectory.png",
    "metrics.json",
)
LIBRARIES = ("sandslam", "numpy", "numba", "opencv-python-headless", "evo")
POSE_COLUMNS = ("r11", "r12", "r13", "x", "r21", "r22", "r23", "y", "r31", "r32", "r33", "z")


def claim(folder: Path, overwrite: bool) -> None:
    claim_file(_earlier(folder) or folder / SUMMARY, overwrite)


def write(folder: Path, run: Run, picture: bytes | None, overwrite: bool) -> None:
    """Write every file aside, then move them in, so that a full disk leaves an earlier run whole.

    run.json goes first and comes last: a folder without it was cut off part-way.
    """
    files = {
        "trajectory.txt": kitti_text(run.poses).encode(),
        "trajectory.tum": tum_text(run.poses, run.timestamps).encode(),
        "frames.csv": _frames_csv(run).encode(),
        "config.yaml": to_yaml(run.settings).encode(),
        "map.ply": _ply(run.cloud),
        "trajectory.png": picture,
        "metrics.json": _json(run.metrics) if run.metrics else None,
        SUMMARY: _json(_summary(run)),
    }
    written = {name: data for name, data in files.items() if data}
    try:
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as aside:
            for name, data in written.items():
                Path(aside, name).write_bytes(data)
            target = folder if overwrite or not _earlier(folder) else Path(tempfile.mkdtemp(prefix="run-", dir=folder))
            for name in FILES:
                (target / name).unlink(missing_ok=True)
            for name in written:
                Path(aside, name).replace(target / name)
    except OSError as error:
        raise InputError(f"{folder}: the results cannot be written: {cause_of(error)}") from error
    if target != folder:
        raise InputError(f"{folder}: another run has written there meanwhile, so these results are in {target}")


def _earlier(folder: Path) -> Path | None:
    return next((folder / name for name in FILES if (folder / name).exists()), None)


def _summary(run: Run) -> dict[str, object]:
    frames, libraries = len(run.results), LIBRARIES + ("torch",) * ("torch" in sys.modules)
    return {
        "format_version": FORMAT_VERSION,
        "input": str(run.source),
        "complete": run.failure is None,
        "stopped_by": run.failure and one_line(run.failure),
        "frames": frames,
        "input_frames": run.input_frames,
        "lost_frames": run.count(Status.LOST),
        "recovered_frames": run.count(Status.RECOVERED),
        "keyframes": run.keyframes,
        "loops": 0,
        "points": len(run.cloud.positions),
        "disparity_offset_px": round(run.disparity_offset_px, 3),
        "seconds": round(run.seconds, 3),
        "fps": round(run.fps, 1),
        "cpu_ms_per_frame": round(1000.0 * run.cpu_seconds / frames, 2),
        "peak_mb": run.peak_mb,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in libraries},
    }


def _json(values: Mapping[str, object]) -> bytes:
    return (json.dumps(values, indent=2, allow_nan=False) + "\n").encode()


def _frames_csv(run: Run) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["frame", "timestamp", "status", "matches", "inliers", "keyframe", "time_ms", *POSE_COLUMNS])
    for number, seconds, result in zip(run.frame_numbers, run.track_seconds, run.results, strict=True):
        facts = [
            number,
            f"{result.timestamp:.6f}",
            result.status,
            result.matches,
            result.inliers,
            int(result.is_keyframe),
        ]
        writer.writerow([*facts, f"{1000.0 * seconds:.2f}", *(f"{value:.9g}" for value in result.pose[:3].flat)])
    return text.getvalue()


def _ply(cloud: PointCloud) -> bytes:
    vertices = np.empty(len(cloud.positions), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = cloud.positions, cloud.brightness[:, None]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    return "\n".join(header).encode() + vertices.tobytes()
