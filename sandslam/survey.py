"""A look at pairs from all over a sequence, for `sandslam check`."""

from dataclasses import dataclass

import cv2
import numpy as np

from sandslam.arrays import Array
from sandslam.checking import Matches, examine
from sandslam.io.sequence import Sequence

PAIRS = 7
LIVE_STEP, LONGEST_STREAM_STEP = 10, 300
"""A stream cannot be skipped through, so a long one is sampled near its start."""
LINES = 16


@dataclass(frozen=True)
class Survey:
    row_errors_px: list[float]
    """The median of each pair that has enough texture to tell."""
    depth_m: float | None
    """The scene's typical one, unless the rig is wrong."""
    picture: Array
    """RGB: a typical pair, with its epipolar lines and matches."""
    fault: str | None


def survey(sequence: Sequence) -> Survey:
    step = max((sequence.count - 1) // (PAIRS - 1), 1) if sequence.count else LIVE_STEP
    step = step if isinstance(sequence.shots, list) else min(step, LONGEST_STREAM_STEP)
    examined = [examine(sequence, shot) for shot in sequence[: PAIRS * step : step].shots]
    telling = [each for each in examined if each.tells]
    faulty, row_errors_px = [each for each in telling if each.fault], [each.matches.row_error_px for each in telling]
    if not telling:
        fault = "left and right share too little texture to tell: do they show the same scene?"
        return Survey([], None, _drawn(examined[0].matches), fault)
    if 2 * len(faulty) > len(telling):
        return Survey(row_errors_px, None, _drawn(faulty[0].matches), faulty[0].fault)

    disparity_px = float(np.median(np.concatenate([each.matches.disparities_px for each in telling])))
    depth_m = sequence.camera.fx * sequence.camera.baseline_m / max(disparity_px, 1e-9)
    sound, numbers = next(each for each in telling if not each.fault), ", ".join(str(each.number) for each in faulty)
    at_times = f"in frames {numbers}, {faulty[0].fault}" if len(faulty) > 1 else None
    return Survey(row_errors_px, depth_m, _drawn(sound.matches), at_times)


def _drawn(matches: Matches) -> Array:
    """Side by side. A match is green if it keeps to its row, and red if not."""
    picture = cv2.cvtColor(np.hstack([matches.left, matches.right]), cv2.COLOR_GRAY2RGB)
    picture[:: max(len(picture) // LINES, 1)] = (255, 220, 0)
    shifted_xy = matches.right_xy + np.array([matches.left.shape[1], 0.0])
    ends = np.stack([matches.left_xy, shifted_xy], axis=1).round().astype(int).tolist()
    for number, ((start, end), error_px) in enumerate(zip(ends, matches.row_errors_px, strict=True)):
        colour = (0, 255, 80) if error_px < 1.0 else (255, 40, 40)
        for centre in (start, end):
            cv2.circle(picture, centre, 3, colour, 1, cv2.LINE_AA)
        if number % max(len(ends) // LINES, 1) == 0:
            cv2.line(picture, start, end, colour, 1, cv2.LINE_AA)
    return picture
