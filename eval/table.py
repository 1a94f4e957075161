"""Tables of figures, and their Markdown and LaTeX."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Figures = dict[str, float | None]

LONG_PATH_M = 300.0
"""From this length on, drift is the devkit's. A shorter path holds too few of its segments, and takes 20 and 40 m."""
LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},  # after \\, these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "°": r"\textdegree{}",
}


@dataclass(frozen=True)
class Measure:
    title: str
    layout: str
    more_is_better: bool = False


MEASURES = {
    "ape_rmse_m": Measure("APE m", ".3f"),
    "rpe_rmse_m": Measure("RPE m", ".4f"),
    "drift_percent": Measure("drift %", ".3f"),
    "drift_deg_per_100m": Measure("°/100 m", ".3f"),
    "lost_frames": Measure("lost", "g"),
    "inlier_ratio": Measure("inlier ratio", ".3f", more_is_better=True),
    "track_length": Measure("track length", ".1f", more_is_better=True),
    "fps": Measure("frames/s", ".0f", more_is_better=True),
}
MEANING = (
    f"APE (after SE(3) alignment) and RPE (over one frame) are RMSEs. Drift is over 100 to 800 m or, on a path under"
    f" {LONG_PATH_M:.0f} m, over 20 and 40 m."
)


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class Table:
    titles: list[str]
    rows: list[list[Cell]]
    notes: list[str]

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", " ".join(text.split()))

        rows = [[f"**{escaped(cell.text)}**" if cell.bold else escaped(cell.text) for cell in row] for row in self.rows]
        lines = [f"| {' | '.join(cells)} |\n" for cells in (self.titles, ["---"] * len(self.titles), *rows)]
        return "".join(lines) + "".join(f"\n{escaped(note)}\n" for note in self.notes)

    def latex(self) -> str:
        """A tabular that needs no package."""

        def escaped(text: str) -> str:
            return "".join(LATEX.get(character, character) for character in " ".join(text.split()))

        rows = [[rf"\textbf{{{escaped(c.text)}}}" if c.bold else escaped(c.text) for c in row] for row in self.rows]
        head, *body = (" & ".join(cells) + r" \\" for cells in (list(map(escaped, self.titles)), *rows))
        opening, notes = rf"\begin{{tabular}}{{{'l' * len(self.titles)}}}", [f"\n{escaped(n)}" for n in self.notes]
        return "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", *notes, ""])


def figures_of(summary: Mapping[str, Any], metrics: Mapping[str, Any] | None) -> Figures:
    """Each measure, from a run's run.json and metrics.json."""
    known = {**summary, **(metrics or {})}
    if metrics and metrics["path_length_m"] < LONG_PATH_M:
        known |= {key: metrics[f"short_{key}"] for key in ("drift_percent", "drift_deg_per_100m")}
    return {key: known.get(key) for key in MEASURES}


def run_table(summary: Mapping[str, Any], metrics: Mapping[str, Any] | None) -> Table:
    cells = {key: str(summary[key]) for key in ("frames", "keyframes", "loops")}
    for key, value in figures_of(summary, metrics).items():
        cells |= {} if value is None else {MEASURES[key].title: format(value, MEASURES[key].layout)}
    notes = [] if summary["complete"] else [f"Incomplete: {summary['stopped_by']}"]
    notes.append(MEANING if metrics else "There is no ground truth, so nothing was scored.")
    return Table(list(cells), [list(map(Cell, cells.values()))], notes)
