"""What the commands show in a terminal."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from sandslam.eval.table import Table as FigureTable

ALIGNMENTS = {
    "none": "not aligned",
    "origin": "aligned at the origin",
    "se3": "SE(3) aligned",
    "sim3": "Sim(3) aligned",
}

UNLIMITED_WIDTH = 10_000
Rows = list[tuple[str, str]]


class _Speed(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.speed or 0:.3g} {task.description}/s")


@contextmanager
def progress_bar(unit: str = "frames") -> Iterator[Callable[[int, int], None]]:
    """A callback that draws a bar with speed and time left. It appears with the first call, in a terminal only."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), _Speed(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal)
    task = bar.add_task(unit, start=False)

    def advance(done: int, total: int) -> None:
        if not bar.tasks[task].started:
            bar.start_task(task)
            bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield advance
    finally:
        bar.stop()


@contextmanager
def training_report() -> Iterator[Callable[[int, int, Mapping[str, float] | None], None]]:
    """A progress bar, with a line for each validation."""

    def report(done: int, total: int, scores: Mapping[str, float] | None) -> None:
        advance(done, total)
        if scores:
            listed = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in scores.items())
            print(f"step {done}/{total}: {listed}", flush=True)

    with progress_bar("steps") as advance:
        yield report


def _print(table: Table) -> None:
    """A pipe or a log has no edge to fold a path at."""
    Console(width=None if sys.stdout.isatty() else UNLIMITED_WIDTH).print(table)


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    _print(table)


def print_scores(rows: list[dict[str, Any]], columns: Mapping[str, tuple[str, str]], as_json: bool) -> None:
    """`columns` gives each key's title and format."""
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        cells = [
            ["" if row.get(key) is None else format(row[key], spec) for key, (_, spec) in columns.items()]
            for row in rows
        ]
        print_table([title for title, _ in columns.values()], cells)


def print_figures(figures: "FigureTable") -> None:
    """At full width even in a narrow terminal: a folded number cannot be read."""
    table = Table(*(Column(Text(title), no_wrap=True) for title in figures.titles), box=None, pad_edge=False)
    for row in figures.rows:
        table.add_row(*(Text(cell.text, "bold" if cell.bold else "") for cell in row))
    Console(width=UNLIMITED_WIDTH).print(table)
    print("", *figures.notes, sep="\n")


def print_rows(rows: Rows) -> None:
    table = Table(show_header=False, box=None, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows:
        table.add_row(name, Text(value))  # a path's brackets are not markup
    _print(table)


def left_out_rows(notes: list[str]) -> Rows:
    return [("left out", f"{len(notes)} images, such as: {notes[0]}" if len(notes) > 1 else notes[0])] if notes else []


def score_rows(scores: Mapping[str, Any]) -> Rows:
    def pair(first: str, second: str, layout: str, too_short: str) -> str:
        return f"none: {too_short}" if scores[first] is None else layout.format(scores[first], scores[second])

    how = ALIGNMENTS[scores["alignment"]]
    how += f", scale {scores['scale']:.4f}" if scores["alignment"] == "sim3" else ""
    how += "; straight path, so rolled by orientation" if scores["straight_path"] else ""
    unmatched = f" ({scores['unmatched_poses']} more have no ground truth)" if scores["unmatched_poses"] else ""
    unit = scores["rpe_unit"].removesuffix("s" if scores["rpe_delta"] == 1 else "")
    rpe, drift = f"{{:.4f}} m, {{:.4f}} deg (per {scores['rpe_delta']:g} {unit})", "{:.4f} %, {:.4f} deg/100 m"
    return [
        ("scored", f"{scores['poses']} poses over {scores['path_length_m']:.1f} m{unmatched}"),
        ("APE RMSE", f"{scores['ape_rmse_m']:.3f} m, {scores['ape_rmse_deg']:.3f} deg ({how})"),
        ("RPE RMSE", pair("rpe_rmse_m", "rpe_rmse_deg", rpe, "the path is shorter than the interval")),
        ("drift, 100-800 m", pair("drift_percent", "drift_deg_per_100m", drift, "the path is under 100 m")),
        ("drift, 20-40 m", pair("short_drift_percent", "short_drift_deg_per_100m", drift, "the path is under 20 m")),
    ]
