"""Finding the way back on real images: in a saved map, and after a blackout.

    python benchmarks/relocalisation.py MAPPED ELSEWHERE [MORE...] [--frontend NAME]

A map is made from MAPPED's even frames. Each odd frame, and each frame of ELSEWHERE, is given alone to a new `Slam`.
Then 10 frames of every sequence are made black, at five places.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import sandslam
from sandslam.eval.drift import travelled_m
from sandslam.io.sequence import Sequence

BLACK_FRAMES = 10
GAP_PLACES = (0.3, 0.4, 0.5, 0.6, 0.7)


def localised_alone(sequence: Sequence, saved: Path, frontend: sandslam.Frontend) -> list[np.ndarray | None]:
    slams = (sandslam.Slam(sequence.camera, frontend, localize=saved, threads=1) for _ in range(len(sequence)))
    results = (slam.track(frame.left, frame.right, 0.0) for slam, frame in zip(slams, sequence, strict=True))
    return [None if result.status is sandslam.Status.LOST else result.pose for result in results]


def localise(mapped: str, elsewhere: str, name: str) -> None:
    sequence, whole = sandslam.open_sequence(mapped), sandslam.run(mapped, frontend=name).poses
    frontend = sandslam.Slam(sequence.camera, name).frontend
    with tempfile.TemporaryDirectory() as scratch:
        sandslam.run(mapped, frontend=name, frames="::2", save_map=(saved := Path(scratch, "even.map")))
        poses = localised_alone(sequence[1::2], saved, frontend)
        strangers = localised_alone(sandslam.open_sequence(elsewhere), saved, frontend)
    pairs = zip(poses, whole[1::2], strict=True)
    errors = np.array([np.inf if pose is None else np.linalg.norm((pose - full)[:3, 3]) for pose, full in pairs])
    print(
        f"odd frames: {np.isfinite(errors).sum()} of {len(errors)} localise, {np.sum(errors < 0.1)} within 0.1 m",
        end="",
    )
    print(f" (median {np.median(errors):.3f} m, worst {errors[np.isfinite(errors)].max():.3f} m)")
    print(f"frames from elsewhere: {sum(pose is not None for pose in strangers)} of {len(strangers)} localise")


def black_out(path: str, name: str) -> None:
    sequence = sandslam.open_sequence(path)
    first = sandslam.Slam(sequence.camera, name)
    frames = [first.prepare([(frame.left, frame.right)])[0] for frame in sequence]
    [black] = first.prepare([(np.zeros_like(sequence[0].left),) * 2])

    def tracked(gap: range) -> tuple[np.ndarray, list[int]]:
        slam = sandslam.Slam(sequence.camera, first.frontend)
        given = (black if index in gap else frame for index, frame in enumerate(frames))
        results = list(map(slam.track_prepared, given, sequence.timestamps))
        return slam.trajectory(), [index for index, each in enumerate(results) if each.status is sandslam.Status.LOST]

    whole, cells = tracked(range(0))[0], []
    for place in GAP_PLACES:
        start = int(place * len(frames)) - BLACK_FRAMES // 2
        poses, lost = tracked(gap := range(start, start + BLACK_FRAMES))
        assert set(gap) <= set(lost)
        moved = 100.0 * np.linalg.norm((poses - whole)[-1, :3, 3]) / travelled_m(whole)[-1]
        cells.append(f"from {start}: {len(lost) - BLACK_FRAMES} more lost, end moves {moved:.2f}%")
    print(f"{Path(path).name}, black", "; ".join(cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sequences", nargs="+")
    parser.add_argument("--frontend", default="orb")
    args = parser.parse_args()
    localise(*args.sequences[:2], args.frontend)
    for each in args.sequences:
        black_out(each, args.frontend)
