"""sandslam eval"""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sandslam.cli.options import Align, Json, MaxTimeDifference, TruthFrames


def command(
    estimate: Annotated[Path, Argument(help="A KITTI, TUM or EuRoC file, or a run's folder.")],
    truth: Annotated[Path, Argument(help="The ground truth, in any of those formats.")],
    align: Align = "se3",
    rpe_delta: Annotated[float, Option(metavar="N", help="The interval for RPE.")] = 1.0,
    rpe_unit: Annotated[Literal["frames", "metres"], Option(help="That interval's unit.")] = "frames",
    frames: TruthFrames = ":",
    max_time_difference: MaxTimeDifference = 0.01,
    as_json: Json = False,
) -> None:
    """Score a trajectory: APE and RPE by evo, and the KITTI devkit's drift."""
    from sandslam.cli.display import print_rows, score_rows
    from sandslam.eval import evaluate
    from sandslam.eval.association import rows_covered
    from sandslam.eval.metrics import as_trajectory

    ours = as_trajectory(estimate)
    scores = evaluate(
        ours,
        rows_covered(ours, as_trajectory(truth), frames),
        alignment=align,
        rpe_delta=rpe_delta,
        rpe_unit=rpe_unit,
        max_time_difference_s=max_time_difference,
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_rows(score_rows(scores))
