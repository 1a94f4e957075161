"""Files with one row a frame: times, and ground truth in KITTI's format."""

from pathlib import Path

import numpy as np

from sandslam.arrays import Indices, Vector
from sandslam.errors import InputError
from sandslam.io.text import read_table


def read_times(path: Path) -> Vector:
    table = read_table(path)
    if table.rows.shape[1] != 1:
        raise InputError(f"{path}: has {table.rows.shape[1]} numbers a row instead of one time in seconds")
    table.require_ordered("time")
    return in_seconds(table.rows[:, 0])


def in_seconds(stamps: Vector) -> Vector:
    """Since 1970, a stamp's size tells its unit."""
    largest = np.abs(stamps).max()
    return stamps / (1e9 if largest > 1e17 else 1e6 if largest > 1e14 else 1e3 if largest > 1e11 else 1.0)


def rows_for(numbers: Indices, all_numbers: Indices, rows: int, path: Path) -> Indices:
    """A file has a row for each frame that is there or, as after a partial download, for each that could be."""
    if rows == len(all_numbers):
        return np.searchsorted(all_numbers, numbers)
    if rows > numbers.max(initial=0):
        return numbers
    raise InputError(f"{path}: has {rows} rows, but the images are numbered up to {numbers.max()}")
