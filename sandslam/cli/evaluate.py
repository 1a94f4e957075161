"""sandslam eval"""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sandslam.cli.options import Json
from sandslam.errors import InputError


def command(
    estimate: Annotated[Path, Argument(help="A KITTI (also with a leading frame index), TUM or EuRoC file.")],
    truth: Annotated[Path, Argument(help="The ground truth, in any of those formats.")],
    align: Annotated[
        Literal["none", "origin", "se3", "sim3"], Option(help="How the estimate is moved onto the truth.")
    ] = "se3",
    rpe_delta: Annotated[float, Option(metavar="N", help="The interval for RPE.")] = 1.0,
    rpe_unit: Annotated[Literal["frames", "metres"], Option(help="That interval's unit.")] = "frames",
    frames: Annotated[str, Option(metavar="A:B[:STEP]", help="The rows of the truth that the estimate covers.")] = ":",
    max_time_difference: Annotated[float, Option(metavar="SECONDS", help="For matching by time.")] = 0.01,
    as_json: Json = False,
) -> None:
    """Score a trajectory: APE and RPE by evo, and the KITTI devkit's drift."""
    from dataclasses import replace

    import numpy as np

    from sandslam.io.sequence import parse_slice
    from sandslam.io.trajectory import read_trajectory

    ours, theirs = read_trajectory(estimate), read_trajectory(truth)
    if ours.frame_numbers is None and frames != ":":
        theirs = replace(theirs, frame_numbers=None)  # the chosen rows pair off with the estimate's
    elif ours.frame_numbers is not None and theirs.frame_numbers is None and theirs.timestamps is None:
        theirs = replace(theirs, frame_numbers=np.arange(len(theirs)))  # a slice must not renumber the frames
    if len(chosen := theirs[parse_slice(frames)]) == 0:
        raise InputError(f"{truth}: frames {frames} selects none of its {len(theirs)} poses")

    from sandslam.cli.display import print_rows, score_rows
    from sandslam.eval import evaluate

    scores = evaluate(
        ours, chosen, alignment=align, rpe_delta=rpe_delta, rpe_unit=rpe_unit, max_time_difference_s=max_time_difference
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_rows(score_rows(scores))
