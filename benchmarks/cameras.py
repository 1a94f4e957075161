"""Other cameras than KITTI's, with default settings, on drives rendered in the demo's town.

python benchmarks/cameras.py [--frontend NAME]
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from recordings import raw_pairs, raw_rig, write_folders
from versus_peer import lost_motions

import sandslam
from sandslam.eval import evaluate
from sandslam.geometry import se3
from sandslam.geometry.rectification import Rig
from sandslam.synthetic import Town, lap
from sandslam.threads import map_ahead, thread_count


def pinhole(width: int, height: int, focal_px: float, baseline_m: float, poses: np.ndarray) -> tuple:
    camera = sandslam.StereoCamera(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2, baseline_m)
    town = Town(1, camera, (width, height))
    return (
        map_ahead(lambda frame: town.stereo_pair(poses[frame], frame), range(len(poses)), thread_count(None)),
        camera,
        poses,
    )


def kalibr_text(rig: Rig) -> str:
    cameras = (
        f"cam{n}:\n  intrinsics: {lens.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()}\n"
        f"  distortion_model: equidistant\n  distortion_coeffs: {lens.distortion.tolist()}\n"
        for n, lens in enumerate((rig.left, rig.right))
    )
    return "".join(cameras) + f"  T_cn_cnm1: {rig.right_from_left.tolist()}\n"


def measure(pairs: Iterable, camera: sandslam.StereoCamera | Rig, truth: np.ndarray, frontend: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        write_folders(Path(scratch), pairs)
        if isinstance(camera, Rig):
            Path(scratch, "camchain.yaml").write_text(kalibr_text(camera))
        run = sandslam.run(scratch, frontend=frontend, calib=None if isinstance(camera, Rig) else camera)
    scores, lost = evaluate(run.poses, truth), max(run.count(sandslam.Status.LOST), lost_motions(run.poses, truth))
    drift = "" if scores["short_drift_percent"] is None else f"{scores['short_drift_percent']:.3f}"
    return [f"{run.fps:.0f}", str(lost), drift, f"{scores['estimate_length_m'] / scores['path_length_m']:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frontend", default="orb")
    frontend, drive, fisheye = parser.parse_args().frontend, lap(150), raw_rig(fisheye=True)
    rolls = np.array([se3.exp(np.array([0, 0, 0, 0, 0, angle])) for angle in np.linspace(0, np.pi / 2, 100)])
    looking_down = se3.exp(np.array([0, 0, 0, -0.55, 0, 0]))  # at ground 2 to 5 m away
    creep = (
        drive[0] @ np.array([se3.exp(np.array([6e-4 * n, 0, 8e-4 * n, 0, 0, 0])) for n in range(200)]) @ looking_down
    )
    cases = {
        "640x480": pinhole(640, 480, 400.0, 0.12, drive),
        "2208x1242": pinhole(2208, 1242, 1400.0, 0.12, drive),
        "fisheye, 512x384": (raw_pairs(fisheye, drive), fisheye, drive),
        "rolled 90° over 100 frames": pinhole(640, 480, 400.0, 0.12, drive[:100] @ rolls),
        "1 mm a frame": pinhole(640, 400, 700.0, 0.12, creep),
    }
    print("| camera | frames/s | lost | drift % | length / true |\n| --- | --- | --- | --- | --- |")
    for name, case in cases.items():
        print(f"| {name} | " + " | ".join(measure(*case, frontend)) + " |", flush=True)


if __name__ == "__main__":
    main()
