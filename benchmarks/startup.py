"""Time from starting Python to the first frame tracked against the map: with an empty kernel cache, then a full one.

python benchmarks/startup.py SEQUENCE
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

FIRST_FRAMES = """
import os, sys, sandslam, sandslam.cli.display, sandslam.cli
sandslam.run(sys.argv[1], progress=lambda done, total: done == 2 and os._exit(0))
sys.exit("the sequence has fewer than two frames")
"""


def seconds_to_first_frame(sequence: str, cache: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-P", "-c", FIRST_FRAMES, sequence], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
    )
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (seconds_to_first_frame(sys.argv[1], cache) for _ in range(6))
    print(f"first ever: {first:.1f} s; kernels cached: {statistics.median(later):.2f} s")
