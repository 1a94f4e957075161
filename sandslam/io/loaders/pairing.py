"""Deciding which left image goes with which right one: by name or by time, never by position."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import compress, count
from pathlib import Path
from typing import TypeVar

import numpy as np

from sandslam.arrays import Array, Deferred, Indices, Vector
from sandslam.errors import InputError
from sandslam.io.images import SUFFIXES, read_raw
from sandslam.io.loaders.rows import stamps_per_second
from sandslam.io.recording import Shot

SIDES = ("left", "right")
MOST_WAITING = 100
"""For a partner. Beyond that, the other camera has stopped."""
STAMPS_ABOVE = 10**9
NUMBER = re.compile(r"([0-9]{10}\.[0-9]+|^[0-9]+\.[0-9]+$|[0-9]+)")
SECONDS_AND_NANOSECONDS = re.compile(r"(?<!\d)(\d{10})_(\d{9})(?!\d)")
WRITTEN_DATE = re.compile(r"20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(\d{3})*")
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
) -> Iterator[tuple[int, float, Payload, Payload]]:
    """From (side, seconds, payload), each side in order, to (frame number, seconds, left, right).

    A frame that is left out keeps its number. `left_out` is filled anew.
    """
    waiting, periods = (deque[tuple[float, Payload]](), deque[tuple[float, Payload]]()), deque[float](maxlen=9)
    newest, numbers, paired = [-np.inf] * 2, count(), False
    left_out.clear()

    def drop(side: int) -> None:
        left_out.append(f"the {SIDES[side]} image at {waiting[side].popleft()[0]:.3f} s has no partner")
        next(numbers)

    def settled(keep: int) -> Iterator[tuple[int, float, Payload, Payload]]:
        nonlocal paired
        while min(map(len, waiting)) > keep:
            gap = waiting[0][0][0] - waiting[1][0][0]
            if abs(gap) > min(most_apart_s, min(periods) / 2.0):  # further off, it is a neighbour's partner
                drop(int(gap > 0))
            else:
                paired = True
                yield next(numbers), *waiting[0].popleft(), waiting[1].popleft()[1]

    for side, stamp, payload in arrivals:
        if not stamp > newest[side]:
            left_out.append(f"the {SIDES[side]} image at {stamp:.3f} s is repeated or out of order")
            continue
        periods.append(stamp - newest[side])
        newest[side] = stamp
        waiting[side].append((stamp, payload))
        if len(waiting[side]) > MOST_WAITING:
            drop(side)
        yield from settled(keep=0 if paired else 2)  # the first frames tell the period
    yield from settled(keep=0)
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
    if not sides[0].keys() & sides[1].keys():
        sides = list(map(_by_counter, sides))
    keys = sorted(sides[0].keys() | sides[1].keys())
    in_names = _counted_part(keys)
    if in_names and max(in_names) > STAMPS_ABOVE and not WRITTEN_DATE.fullmatch(str(in_names[0])):
        stamps = dict(zip(keys, np.array(in_names, float), strict=True))
        unit = stamps_per_second(np.array([stamps[key] for key in sorted(sides[0])]))
        return _pair_stamped(sides, {key: stamp / unit for key, stamp in stamps.items()}, most_apart_s)
    is_whole = in_names and max(in_names) <= STAMPS_ABOVE and all(number % 1 == 0 for number in in_names)
    all_numbers = np.array([int(number) for number in in_names] if is_whole else range(len(keys)), np.int64)
    in_both = np.array([key in sides[0] and key in sides[1] for key in keys])
    if not in_both.any():
        first, other = (next(iter(side.values())).name for side in sides)
        raise InputError(f"{left} and {right}: no names match, such as {first} and {other}: number each pair alike")
    files = [(sides[0][key], sides[1][key]) for key in compress(keys, in_both)]
    alone = [f"{sides[0].get(key) or sides[1][key]} has no partner" for key in compress(keys, ~in_both)]
    return FilePairs(files, all_numbers[in_both], all_numbers, None, alone)


Key = tuple[str | Decimal, ...]
"""A name's text and numbers in turn, less any word for its side. Keys sort in natural order."""


def _images(folder: Path, numbered_only: bool) -> dict[Key, Path]:
    """A picture with no number in its name, such as a mask, is no frame."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder, and stereo needs both cameras")
    found: dict[Key, Path] = {}
    for file in sorted(folder.iterdir(), key=lambda file: file.name):
        name = SECONDS_AND_NANOSECONDS.sub(r"\1.\2", SIDE_IN_NAME.sub("", file.stem.lower())).strip("_- ")
        parts = NUMBER.split(name)
        is_frame = file.stem.isdecimal() if numbered_only else len(parts) > 1
        if is_frame and file.suffix.lower() in SUFFIXES and file.name[0] != ".":
            key = tuple(Decimal(part) if n % 2 else part for n, part in enumerate(parts))
            if found.setdefault(key, file) != file:
                raise InputError(f"{file} and {found[key].name} are the same frame: remove one")
    if not found:
        raise InputError(f"{folder}: holds no numbered PNG, JPEG or PGM images")
    return found


def _by_counter(images: dict[Key, Path]) -> dict[Key, Path]:
    """By the first number that tells all of a folder's images apart, for cameras that name theirs differently."""
    counters = (column for column in zip(*images, strict=False) if isinstance(column[0], Decimal))
    counter = next((column for column in counters if len(set(column)) == len(images)), None)
    return (
        {("", number, ""): file for number, file in zip(counter, images.values(), strict=True)} if counter else images
    )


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
    numbers, stamps = (np.array([pair[column] for pair in pairs]) for column in (0, 1))
    return FilePairs([pair[2:] for pair in pairs], numbers, np.arange(len(pairs) + len(left_out)), stamps, left_out)


def _read_pair(left: Path, right: Path) -> tuple[Array | Deferred, Array | Deferred]:
    return read_raw(left), read_raw(right, later=True)
