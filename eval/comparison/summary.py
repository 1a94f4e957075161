"""From the figures of many runs to one table."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from sandslam.eval.comparison.published import CAVEAT
from sandslam.eval.table import MEANING, MEASURES, Cell, Figures, Table
from sandslam.settings import Settings

NAMES = ("input", "config", "frontend")


@dataclass
class Entry:
    """One frontend on one input under one preset, with a run for each seed."""

    input: str
    preset: str
    frontend: str
    path: Path
    settings: Settings
    runs: list[Figures] = field(default_factory=list)
    failure: str = ""
    """With any seed. The median of those that got through would flatter it."""
    published_ape_m: float | None = None

    @property
    def names(self) -> tuple[str, str, str]:
        return self.input, self.preset, self.frontend

    def values(self, key: str) -> list[float]:
        return [] if self.failure else [value for run in self.runs if (value := run[key]) is not None]


def csv_rows(entries: list[Entry]) -> list[dict[str, object]]:
    rows = []
    for entry in entries:
        row: dict[str, object] = dict(zip(NAMES, entry.names, strict=True))
        row |= {"status": "failed" if entry.failure else "ok", "runs": len(entry.runs)}
        for suffix, statistic in (("", median), ("_min", min), ("_max", max)):
            row |= {key + suffix: statistic(values) if (values := entry.values(key)) else None for key in MEASURES}
        rows.append(row | {"published_ape_m": entry.published_ape_m, "failure": entry.failure})
    return rows


def tabulated(entries: list[Entry], repeats: int) -> Table:
    keys = [key for key in MEASURES if any(entry.values(key) for entry in entries)] or ["ape_rmse_m"]
    titles, rows = [*NAMES, *(MEASURES[key].title for key in keys)], []
    for entry in entries:
        rivals = [other for other in entries if other.names[:2] == entry.names[:2] and other is not entry]
        cells = [_cell(entry, rivals, key) for key in keys]
        rows.append([*map(Cell, entry.names), Cell("failed") if entry.failure else cells[0], *cells[1:]])

    notes = [MEANING, _spread_note(repeats)]
    if any(entry.published_ape_m for entry in entries):
        titles.insert(len(NAMES) + 1, "APE m, published")
        for row, entry in zip(rows, entries, strict=True):
            row.insert(len(NAMES) + 1, Cell(f"{entry.published_ape_m:.2f}" if entry.published_ape_m else ""))
        notes.append(CAVEAT)
    notes += [f"Failed: {', '.join(entry.names)}: {entry.failure}" for entry in entries if entry.failure]
    return Table(titles, rows, notes)


def _cell(entry: Entry, rivals: list[Entry], key: str) -> Cell:
    """Bold if its worst run, as printed, beats the best run of every rival."""
    measure, values = MEASURES[key], entry.values(key)
    if not values:
        return Cell("")
    middle, low, high = (format(statistic(values), measure.layout) for statistic in (median, min, max))
    others = [float(format(value, measure.layout)) for rival in rivals for value in rival.values(key)]
    leads = all(float(low) > other if measure.more_is_better else float(high) < other for other in others)
    return Cell(middle if low == high else f"{middle} ({low}-{high})", leads and len(values) > 1 and bool(others))


def _spread_note(repeats: int) -> str:
    if repeats == 1:
        return "One run each, so nothing is bold: repeats with other seeds show which leads are more than noise."
    return f"Median (range) of {repeats} seeds. Bold leads the other frontends beyond their ranges."
