"""sandslam plot"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sandslam.cli.options import Align, MaxTimeDifference, Overwrite, TruthFrames
from sandslam.errors import InputError


def command(
    trajectories: Annotated[list[Path], Argument(help="KITTI, TUM or EuRoC files, or runs' folders.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf file.")],
    truth: Annotated[Path | None, Option(metavar="FILE", help="The ground truth.")] = None,
    kind: Annotated[
        Literal["path", "error", "drift", "all"],
        Option(help="From above; error over time; drift by length and speed; or all three."),
    ] = "path",
    colour_by_error: Annotated[
        bool, Option("--colour-by-error", "--color-by-error", help="Colour each path by its position error.")
    ] = False,
    label: Annotated[list[str] | None, Option(metavar="TEXT", help="One for each trajectory, in order.")] = None,
    align: Align = "se3",
    frames: TruthFrames = ":",
    max_time_difference: MaxTimeDifference = 0.01,
    overwrite: Overwrite = False,
) -> None:
    """Draw trajectories over ground truth, or their errors."""
    from sandslam.eval.labels import distinct_labels
    from sandslam.eval.plots import plot

    if label and not len(label) == len(set(label)) == len(trajectories):
        raise InputError(f"{len(trajectories)} trajectories need as many different labels, not {len(set(label))}")
    plot(
        dict(zip(label or distinct_labels(trajectories), trajectories, strict=True)),
        out,
        truth,
        kind=kind,
        colour_by_error=colour_by_error,
        alignment=align,
        frames=frames,
        max_time_difference_s=max_time_difference,
        overwrite=overwrite,
    )
