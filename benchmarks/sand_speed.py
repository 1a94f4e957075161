"""How fast the SAND networks describe an image, and how fast SLAM runs with them.

    python benchmarks/sand_speed.py SEQUENCE [--device cuda] [--weights ckpt_GL.pt]

Without its authors' weights, the paper's network is first trained for a few steps on the sequence: on a GPU, enough
for it to track. That is for timing only.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import sandslam
from sandslam.frontends.sand.files import load_network, shipped_weights
from sandslam.frontends.sand.frontend import SandGL
from sandslam.frontends.sand.training import train_sand
from sandslam.learning.loop import Schedule


def median_ms(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def plain_dense(network, image):
    with torch.inference_mode():
        return float(network(network.on_device(np.atleast_3d(image)[None]))[0, 0, 0, 0])  # waits for a GPU


def report(name, weights, sequence, device):
    image, slow = sandslam.open_sequence(sequence)[0].left, name == "paper" and device == "cpu"
    repeats, plain = 3 if slow else 20, load_network(weights or shipped_weights("gl")).to(device)
    exact = SandGL(1000, weights=weights, device="cpu", precision="float32").extract(image)
    print(f"{name}: plain dense float32 pass {median_ms(partial(plain_dense, plain, image), repeats):.1f} ms")
    for precision in ("float32", "auto"):
        frontend = SandGL(weights=weights, device=device, precision=precision)
        describe = partial(frontend.describe, image, exact.xy)
        error = np.linalg.norm(describe() - exact.descriptors) / np.linalg.norm(exact.descriptors)
        print(
            f"{name}: {len(exact.xy)} points in {frontend.precision} {median_ms(describe, repeats):.1f} ms,"
            f" {100 * error:.2f}% from the CPU's float32"
        )
    if not slow:
        runs = [sandslam.run(sequence, frontend="sand-gl", weights=weights, device=device) for _ in range(3)]
        fps, lost = statistics.median(run.fps for run in runs), runs[0].count(sandslam.Status.LOST)
        print(f"{name}: SLAM at {fps:.0f} frames/s, {lost} lost")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sequence")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "mps"])
    parser.add_argument("--weights", type=Path, help="for the paper's network")
    args = parser.parse_args()
    report("small", None, args.sequence, args.device)
    with tempfile.TemporaryDirectory() as folder:
        weights = args.weights or Path(folder, "paper.safetensors")
        if not args.weights:
            options = {"network": "paper", "device": args.device, "batch": 1 if args.device == "cpu" else 4}
            train_sand([f"{args.sequence}@:10"], weights, Schedule(15 if args.device == "cpu" else 400), **options)
        report("paper", weights, args.sequence, args.device)


if __name__ == "__main__":
    main()
