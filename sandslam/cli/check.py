"""sandslam check"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sandslam.cli import options as shared
from sandslam.errors import InputError

if TYPE_CHECKING:
    from sandslam.arrays import Array
    from sandslam.checking import Matches

PAIRS = 7
LIVE_STEP, LONGEST_STREAM_STEP = 10, 300
"""A stream cannot be skipped through, so a long one is sampled near its start."""
LINES = 16


def command(
    sequence: shared.Input = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The picture; by default sandslam-check.png.")] = None,
    calib: shared.Calib = None,
    calib_unit: shared.CalibUnit = None,
    rectified: shared.Rectified = None,
    left: shared.Left = None,
    right: shared.Right = None,
    assignments: shared.Assignments = None,
    frames: shared.Frames = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Say what an input holds and what is wrong with it, and draw a pair with its epipolar lines and matches."""
    import imagecodecs
    import numpy as np

    from sandslam.checking import examine
    from sandslam.cli.display import left_out_rows, print_rows
    from sandslam.io.config import load_settings, parse_assignments
    from sandslam.io.files import claim_file, write_whole
    from sandslam.io.opening import input_overrides, open_input, side_overrides

    if out and out.suffix.lower() != ".png":
        raise InputError(f"{out}: must end in .png")
    claim_file(picture := out or Path("sandslam-check.png"), overwrite or out is None)
    path = shared.input_path(sequence, left)
    named = input_overrides(calib=calib, calib_unit=calib_unit, rectified=rectified, frames=frames)
    named |= side_overrides(path, left, right)
    opened = open_input(path, load_settings(None, parse_assignments(assignments or []) | named).input)
    step = max((opened.count - 1) // (PAIRS - 1), 1) if opened.count else LIVE_STEP
    step = step if isinstance(opened.shots, list) else min(step, LONGEST_STREAM_STEP)
    examined = [examine(opened, shot) for shot in opened[: PAIRS * step : step].shots]
    telling = [each for each in examined if each.tells]
    faulty = [each for each in telling if each.fault]
    is_wrong = 2 * len(faulty) > len(telling)
    shown = (faulty if is_wrong else [each for each in telling if not each.fault] or examined)[0]
    write_whole(picture, bytes(imagecodecs.png_encode(_drawn(shown.matches))))

    camera, rectifier, matched = opened.camera, opened.rectifier, [each.matches for each in telling]
    lens = "equidistant" if rectifier.rig.left.fisheye else "radial-tangential"
    rows = [
        ("input", str(opened.path)),
        (
            "frames",
            f"{'live' if opened.is_live else opened.count or 'unknown'}, {rectifier.size[0]}x{rectifier.size[1]}",
        ),
        *left_out_rows(opened.recording.left_out),
        ("lenses", f"{lens}; rectified while reading" if rectifier.is_needed else "the images are rectified already"),
        (
            "camera",
            f"f {camera.fx:.1f} px, centre ({camera.cx:.1f}, {camera.cy:.1f}), baseline {camera.baseline_m:.4f} m",
        ),
    ]
    if matched:
        depth_m = (
            camera.fx
            * camera.baseline_m
            / max(np.median(np.concatenate([each.disparities_px for each in matched])), 1e-9)
        )
        rows += [
            ("row error", f"{np.median([each.row_error_px for each in matched]):.2f} px (median, {len(matched)} pairs)")
        ]
        rows += (
            []
            if is_wrong
            else [("typical depth", f"{depth_m:.3g} m: if the scene is not like that, the baseline is wrong")]
        )
    print_rows([*rows, ("picture", str(picture))])
    if is_wrong or not telling:
        raise InputError(shown.fault or "left and right share too little texture to tell: do they show the same scene?")
    if len(faulty) > 1:
        raise InputError(f"in frames {', '.join(str(each.number) for each in faulty)}, {faulty[0].fault}")
    print("Nothing is wrong.")


def _drawn(matches: "Matches") -> "Array":
    """Side by side. A match is green if it keeps to its row, and red if not."""
    import cv2
    import numpy as np

    picture = cv2.cvtColor(np.hstack([matches.left, matches.right]), cv2.COLOR_GRAY2RGB)
    picture[:: max(len(picture) // LINES, 1)] = (255, 220, 0)
    ends = (
        np.stack([matches.left_xy, matches.right_xy + np.array([matches.left.shape[1], 0.0])], axis=1)
        .round()
        .astype(int)
        .tolist()
    )
    for number, ((start, end), error_px) in enumerate(zip(ends, matches.row_errors_px, strict=True)):
        colour = (0, 255, 80) if error_px < 1.0 else (255, 40, 40)
        for centre in (start, end):
            cv2.circle(picture, centre, 3, colour, 1, cv2.LINE_AA)
        if number % max(len(ends) // LINES, 1) == 0:
            cv2.line(picture, start, end, colour, 1, cv2.LINE_AA)
    return picture
