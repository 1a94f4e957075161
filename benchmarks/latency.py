"""How long `Slam.track` takes, with frames fed as fast as it takes them or at a camera's rate.

python benchmarks/latency.py SEQUENCE... [--hz 10] [--paced-from FRAME] [--frontend NAME]
"""

import argparse
import time
from pathlib import Path

import numpy as np

import sandslam


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sequences", nargs="+", type=Path)
    parser.add_argument("--hz", type=float, default=np.inf)
    parser.add_argument("--paced-from", type=int, default=0, help="hurry through the frames before this one, untimed")
    parser.add_argument("--frontend", default="orb")
    args = parser.parse_args()
    print("| input | frames timed | loops in them | median ms | 99th percentile | worst |\n" + "| --- " * 6 + "|")
    for path in args.sequences:
        sequence = sandslam.open_sequence(path)
        slam, times_ms, loops, due = sandslam.Slam(sequence.camera, args.frontend), [], 0, 0.0
        for index, frame in enumerate(sequence):
            time.sleep(max(due - time.perf_counter(), 0.0))
            start = time.perf_counter()
            result = slam.track(frame.left, frame.right, frame.timestamp)
            if index >= args.paced_from:
                times_ms.append(1000.0 * (time.perf_counter() - start))
                loops, due = loops + result.closed_loop, start + 1.0 / args.hz
        cells = (f"{value:.1f}" for value in np.percentile(times_ms, [50, 99, 100]))
        print(f"| {path.name} | {len(times_ms)} | {loops} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
