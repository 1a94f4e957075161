"""sandslam run"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sandslam
from sandslam.cli.options import Device, Overwrite, Weights


def command(
    sequence: Annotated[Path, Argument(help="A KITTI odometry sequence, a raw drive, or one of their image folders.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")],
    frontend: Annotated[str | None, Option(metavar="NAME", help="orb, sand-g, sand-l, sand-gl, or a plug-in.")] = None,
    backend: Annotated[str | None, Option(metavar="NAME", help="schur (default), g2o, or a plug-in.")] = None,
    config: Annotated[str | None, Option(metavar="NAME_OR_FILE", help="fast, accurate, paper, or YAML.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting; may be repeated.")
    ] = None,
    frames: Annotated[str | None, Option(metavar="A:B[:STEP]", help="Run on a slice of the frames.")] = None,
    calib: Annotated[Path | None, Option(metavar="FILE", help="The calibration, if it lies elsewhere.")] = None,
    truth: Annotated[Path | None, Option(metavar="FILE", help="The ground truth, if it lies elsewhere.")] = None,
    device: Device = None,
    weights: Weights = None,
    threads: Annotated[int | None, Option(metavar="N", help="Frames read at once. Never changes the result.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Track and map a sequence, and score it where ground truth lies beside it."""
    from sandslam.io.config import parse_assignments

    run_and_report(
        sequence,
        out,
        frontend=frontend,
        backend=backend,
        config=config,
        overrides=parse_assignments(assignments or []),
        frames=frames,
        calib=calib,
        truth=truth,
        device=device,
        weights=weights,
        threads=threads,
        overwrite=overwrite,
    )


def run_and_report(sequence: Path, out: Path, **options: Any) -> None:
    from sandslam.cli.display import print_rows, progress_bar, score_rows

    with progress_bar() as progress:
        run = sandslam.run(sequence, out, progress=progress, **options)
    lost, recovered = run.count(sandslam.Status.LOST), run.count(sandslam.Status.RECOVERED)
    rows = [
        ("frames", f"{len(run.results)} ({lost} lost, {recovered} recovered, {run.keyframes} keyframes)"),
        ("speed", f"{run.fps:.0f} frames/s"),
        *(
            score_rows(run.metrics)
            if run.metrics
            else [("scored", "no: that needs ground truth and two frames or more")]
        ),
        ("results", str(out)),
    ]
    print_rows(rows)
