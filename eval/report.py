"""report.html: one file that holds its own data, pictures, style and script."""

import base64
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from sandslam.album import Album
from sandslam.arrays import Array, Image
from sandslam.eval import plots
from sandslam.eval.overlay import Overlay, ground_axes, overlay
from sandslam.eval.table import Table, run_table
from sandslam.io import run_folder
from sandslam.io.config import to_yaml
from sandslam.io.trajectory import Trajectory
from sandslam.results import Run, Sighting

SAMPLE_WIDTH_PX = 1000
MATCH_BGR, MOTION_BGR = (80, 255, 80), (0, 200, 255)
SUBPIXEL_BITS = 4
DATA_OPENS, DATA_CLOSES = '<script id="data" type="application/json">', "</script>"

Page = dict[str, Any]
"""All that the report's script needs to show one run."""


def drawings(run: Run, truth: Trajectory | None, album: Album) -> dict[str, bytes]:
    """The files of a run's folder that are for people to look at."""
    laid = overlay(run_folder.trajectory(run), truth)
    page = _page(run, laid, album)
    report = html(f"{page['input']}, {page['label']}", run_table(page["summary"], run.metrics), [page])
    return {"trajectory.png": plots.drawn({page["label"]: laid}, "png"), "report.html": report.encode()}


def html(title: str, table: Table, pages: list[Page]) -> str:
    """Names reach the page as JSON alone, and the script only ever shows them as text."""
    folder = files("sandslam.eval") / "page"
    cells = [[{"text": cell.text, "bold": cell.bold} for cell in row] for row in table.rows]
    shown = {"titles": table.titles, "rows": cells, "notes": table.notes}
    data = json.dumps({"title": title, "table": shown, "colours": plots.COLOURS, "runs": pages}, separators=(",", ":"))
    style, charts, script = ((folder / name).read_text("utf-8") for name in ("style.css", "charts.js", "report.js"))
    filled = f"<style>{style}</style>{DATA_OPENS}" + data.replace("<", "\\u003c") + DATA_CLOSES
    return (folder / "report.html").read_text("utf-8") + f"{filled}<script>{charts}{script}</script></html>\n"


def pages_in(report: str) -> list[Page]:
    return list(json.loads(report.partition(DATA_OPENS)[2].partition(DATA_CLOSES)[0])["runs"])


def _page(run: Run, laid: Overlay, album: Album) -> Page:
    errors: Array = np.full((2, len(run.poses)), None)
    errors[:, laid.rows] = np.round([laid.errors_m, laid.errors_deg], 4)
    samples = {index: _with_matches(*sample) for index, sample in album.samples.items.items()}
    return {
        "input": run.source.name,
        "label": run.settings.frontend.rpartition(":")[2],
        "summary": run_folder.summary(run),
        "settings": to_yaml(run.settings),
        "axes": ground_axes(laid.truth if len(laid.truth) else laid.poses),
        "positions": laid.poses[:, :3, 3].T.round(4).tolist(),
        "truth": laid.truth[:, :3, 3].T.round(4).tolist(),
        "frames": run.frame_numbers.tolist(),
        "seconds": (run.timestamps - run.timestamps.min()).round(3).tolist(),
        "status": [result.status for result in run.results],
        "inliers": [result.inliers for result in run.results],
        "time_ms": (1000.0 * run.track_seconds).round(2).tolist(),
        "error_m": errors[0].tolist(),
        "error_deg": errors[1].tolist(),
        "thumbnails": _embedded(album.thumbnails.items, quality=55),
        "samples": _embedded(samples, quality=75),
    }


def _with_matches(image: Image, sighting: Sighting) -> Array:
    shrink = min(SAMPLE_WIDTH_PX / image.shape[1], 1.0)
    picture = cv2.cvtColor(
        cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR
    )
    ends = np.nan_to_num(np.stack([sighting.previous_xy, sighting.xy], axis=1)).clip(-1e5, 1e5)
    lines = np.rint(ends * shrink * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, list(lines), False, MOTION_BGR, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    for centre in lines[:, 1].tolist():
        cv2.circle(picture, centre, 2 << SUBPIXEL_BITS, MATCH_BGR, cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)
    return picture


def _embedded(pictures: Mapping[int, Array], quality: int) -> list[tuple[int, str]]:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    encoded = {index: cv2.imencode(".jpg", picture, options)[1].tobytes() for index, picture in pictures.items()}
    return [(index, "data:image/jpeg;base64," + base64.b64encode(data).decode()) for index, data in encoded.items()]
