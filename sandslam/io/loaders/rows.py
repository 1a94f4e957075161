"""Files with one row a frame: times, and ground truth in KITTI's format."""

from itertools import chain
from pathlib import Path

import numpy as np

from sandslam.arrays import Indices, Vector
from sandslam.errors import InputError
from sandslam.io.text import read_table

UNITS = (1.0, 1e3, 1e6, 1e9)
LONGEST_PERIOD_S = 1000.0


def read_times(path: Path) -> Vector:
    table = read_table(path)
    if table.rows.shape[1] != 1:
        raise InputError(f"{path}: has {table.rows.shape[1]} numbers a row instead of one time in seconds")
    table.require_ordered("time")
    return table.rows[:, 0] / stamps_per_second(table.rows[:, 0])


def stamps_per_second(stamps: Vector) -> float:
    """The unit that makes them dates of this century or else, as since a boot, puts frames at most a second apart."""
    period = float(np.median(np.abs(np.diff(stamps)))) if len(stamps) > 1 else 0.0
    as_dates = (unit for unit in UNITS if 1e9 < stamps[0] / unit < 4.1e9 and period / unit < LONGEST_PERIOD_S)
    as_periods = (unit for unit in UNITS if period / unit <= 1.0 or period < LONGEST_PERIOD_S)
    return next(chain(as_dates, as_periods), UNITS[-1])


def rows_for(numbers: Indices, all_numbers: Indices, rows: int, path: Path) -> Indices:
    """A file has a row for each frame that is there or, as after a partial download, for each that could be."""
    if rows == len(all_numbers):
        return np.searchsorted(all_numbers, numbers)
    if rows > numbers.max(initial=0):
        return numbers
    if rows == all_numbers[-1] and all_numbers[0] == 1:
        return numbers - 1
    raise InputError(f"{path}: has {rows} rows, but the images are numbered up to {numbers.max()}")
