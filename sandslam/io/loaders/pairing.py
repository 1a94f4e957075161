"""Deciding which left image goes with which right one: by name or by time, never by position."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from sandslam.arrays import Array, Deferred, Indices, Vector
from sandslam.errors import InputError
from sandslam.io.images import SUFFIXES, read_raw
from sandslam.io.loaders.rows import in_seconds
from sandslam.io.recording import Shot

SIDES = ("left", "right")
MOST_WAITING = 100
"""For a partner. Beyond that, the other camera has stopped."""
STAMPS_ABOVE = 10**9
SIDE_IN_NAME = re.compile(r"left|right|cam(?:era)?[_-]?[0-2](?!\d)|(?<![a-z])[lr](?![a-z])")

Payload = TypeVar("Payload")


@dataclass(frozen=True)
class FilePairs:
    """N pairs, in natural order."""

    files: list[tuple[Path, Path]]
    numbers: Indices
    all_numbers: Indices
    """With those of the frames that one side lacks."""
    stamps: Vector | None
    """(N,) in seconds, if the names are times"""
    left_out: list[str]

    def shots(self, timestamps: Vector) -> list[Shot]:
        rows = zip(self.numbers.tolist(), timestamps.tolist(), self.files, strict=True)
        return [Shot(number, stamp, partial(_read_pair, *pair), str(pair[0])) for number, stamp, pair in rows]


def pair_by_time(
    arrivals: Iterable[tuple[int, float, Payload]], most_apart_s: float, left_out: list[str], source: Path
) -> Iterator[tuple[float, Payload, Payload]]:
    """From (side, seconds, payload), each side in order. `left_out` is filled anew."""
    waiting, newest, paired = (deque[tuple[float, Payload]](), deque[tuple[float, Payload]]()), [-np.inf] * 2, False
    left_out.clear()

    def drop(side: int) -> None:
        left_out.append(f"the {SIDES[side]} image at {waiting[side].popleft()[0]:.3f} s has no partner")

    for side, stamp, payload in arrivals:
        if not stamp > newest[side]:
            left_out.append(f"the {SIDES[side]} image at {stamp:.3f} s is repeated or out of order")
            continue
        newest[side] = stamp
        waiting[side].append((stamp, payload))
        if len(waiting[side]) > MOST_WAITING:
            drop(side)
        while all(waiting):
            if abs(gap := waiting[0][0][0] - waiting[1][0][0]) > most_apart_s:
                drop(int(gap > 0))
            else:
                paired = True
                yield *waiting[0].popleft(), waiting[1].popleft()[1]
    for side in (0, 1):
        while waiting[side]:
            drop(side)
    if not paired:
        raise InputError(
            f"{source}: no left and right image are within {most_apart_s:g} s of each other. Stereo needs synchronised"
            " cameras; if only their stamps differ, raise the setting input.max_skew_s"
        )


def pair_folders(left: Path, right: Path, most_apart_s: float, numbered_only: bool = False) -> FilePairs:
    sides = [_images(folder, numbered_only) for folder in (left, right)]
    keys = sorted(sides[0].keys() | sides[1].keys())
    in_names = _counted_part(keys)
    if in_names and min(in_names) > STAMPS_ABOVE:
        return _pair_stamped(sides, dict(zip(keys, in_seconds(np.array(in_names, float)), strict=True)), most_apart_s)
    is_whole = in_names and max(in_names) < 10**12 and all(number % 1 == 0 for number in in_names)
    all_numbers = np.array([int(number) for number in in_names] if is_whole else range(len(keys)), np.int64)
    in_both = np.array([key in sides[0] and key in sides[1] for key in keys])
    if not in_both.any():
        first, other = (next(iter(side.values())).name for side in sides)
        raise InputError(f"{left} and {right}: no two images have matching names, as {first} and {other} show")
    files = [(sides[0][key], sides[1][key]) for key, paired in zip(keys, in_both, strict=True) if paired]
    alone = [
        f"{sides[0].get(key) or sides[1][key]} has no partner"
        for key, paired in zip(keys, in_both, strict=True)
        if not paired
    ]
    return FilePairs(files, all_numbers[in_both], all_numbers, None, alone)


Key = tuple[str | Decimal, ...]
"""A name's text and numbers in turn, less any word for its side. Keys sort in natural order."""


def _images(folder: Path, numbered_only: bool) -> dict[Key, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder, and stereo needs both cameras")
    found: dict[Key, Path] = {}
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in SUFFIXES and file.name[0] != "." and (file.stem.isdecimal() or not numbered_only):
            parts = re.split(
                r"([0-9]{10}\.[0-9]+|^[0-9]+\.[0-9]+$|[0-9]+)", SIDE_IN_NAME.sub("", file.stem.lower()).strip("_- ")
            )
            key = tuple(Decimal(part) if n % 2 else part for n, part in enumerate(parts))
            if found.setdefault(key, file) != file:
                raise InputError(f"{file} and {found[key].name} are the same frame: remove one")
    if not found:
        raise InputError(f"{folder}: holds no {'numbered ' * numbered_only}PNG, JPEG or PGM images")
    return found


def _counted_part(keys: list[Key]) -> list[Decimal]:
    """The one number in which all the names differ, if there is such."""
    if len({len(key) for key in keys}) > 1:
        return []
    varying = [
        column for column in zip(*keys, strict=True) if len(set(column)) > 1 or (len(keys) == 1 and column[0] != "")
    ]
    return list(varying[0]) if len(varying) == 1 and isinstance(varying[0][0], Decimal) else []


def _pair_stamped(sides: list[dict[Key, Path]], seconds: dict[Key, float], most_apart_s: float) -> FilePairs:
    arrivals = sorted((seconds[key], side, file) for side, files in enumerate(sides) for key, file in files.items())
    left_out: list[str] = []
    timed = ((side, stamp, file) for stamp, side, file in arrivals)
    pairs = list(pair_by_time(timed, most_apart_s, left_out, arrivals[0][2].parent))
    stamps, lefts = np.array([stamp for stamp, *_ in pairs]), sorted(seconds[key] for key in sides[0])
    return FilePairs(
        [pair[1:] for pair in pairs], np.searchsorted(lefts, stamps), np.arange(len(lefts)), stamps, left_out
    )


def _read_pair(left: Path, right: Path) -> tuple[Array | Deferred, Array | Deferred]:
    return read_raw(left), read_raw(right, later=True)
