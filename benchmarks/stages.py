"""Where a frame's time goes, on one thread.

python benchmarks/stages.py SEQUENCE
"""

import cProfile
import pstats
import sys

import sandslam
from sandslam.pipeline import track_sequence

STAGES = {
    "reading and decoding": ("files.py:read_bytes", "png.py:parse_plain", "png.py:is_intact", "png.py:decode"),
    "corners": ("corners.py:spread_corners",),
    "descriptors": ("orb.py:describe",),
    "smoothing, sorting and checking": ("frame.py:_smooth", "frame.py:_keypoints", "features.py:_fault"),
    "matching by descriptor": ("tracker.py:_associate",),
    "aligning patches": ("tracker.py:_align",),
    "poses": ("pose.py:fit_pose",),
    "stereo, at keyframes": ("patches.py:cut", "stereo.py:_search_rows", "stereo.py:match_stereo>align"),
    "adjustment and calibration": ("window.py:snapshot", "window.py:solve", "window.py:merge"),
    "looking for loops": ("closer.py:_examine",),
}


def main(path: str) -> None:
    sequence, profile = sandslam.open_sequence(path), cProfile.Profile()
    slam = sandslam.Slam(sequence.camera, threads=1)
    run, seconds = profile.runcall(track_sequence, slam, sequence, 1), {}
    for (file, _, name), (*_, cumulative, callers) in pstats.Stats(profile).strip_dirs().stats.items():
        seconds[f"{file}:{name}"] = cumulative
        seconds |= {f"{caller[0]}:{caller[2]}>{name}": spent[3] for caller, spent in callers.items()}
    rows = {stage: sum(seconds[part] for part in parts) for stage, parts in STAGES.items()}
    rows |= {"the rest": run.seconds - sum(rows.values()), "all, with the profiler's own cost": run.seconds}
    print("| stage | ms a frame |\n| --- | --- |")
    for stage, spent in rows.items():
        print(f"| {stage} | {1000.0 * spent / len(run.poses):.2f} |")


if __name__ == "__main__":
    main(sys.argv[1])
