"""Pictures of trajectories. They need no display."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from sandslam.arrays import Matrices


def top_view_png(estimates: Mapping[str, Matrices], truth: Matrices | None = None) -> bytes:
    """Trajectories in the first camera's frame, from above, with equal axes."""
    figure = Figure(figsize=(7.0, 6.0), dpi=130, layout="constrained")
    axes = figure.subplots()
    if truth is not None:
        axes.plot(truth[:, 0, 3], truth[:, 2, 3], color="0.65", linewidth=4.0, label="ground truth")
    for name, poses in estimates.items():
        axes.plot(poses[:, 0, 3], poses[:, 2, 3], linewidth=1.4, label=name)
    start = np.array([poses[0, :3, 3] for poses in estimates.values()])
    axes.plot(start[:, 0], start[:, 2], "ko", markersize=5, label="start")
    axes.set(xlabel="x, right (m)", ylabel="z, forward (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
