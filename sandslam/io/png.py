"""The plain PNGs that data sets hold, in 40% of libpng's time: decoding would otherwise be a frame's largest cost.

libdeflate inflates the whole stream at once, and a kernel undoes the row filters.
"""

import math
import struct
import zlib
from dataclasses import dataclass

import imagecodecs
import numpy as np

from sandslam.arrays import Array, Image
from sandslam.jit import helper, kernel

HEADER = struct.Struct(">16sIIBB3s")
START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
CHANNELS = {0: (), 2: (3,)}
"""By colour type."""
NONE, SUB, UP, AVERAGE, PAETH = range(5)


@dataclass(frozen=True)
class PlainPng:
    """8-bit grey or RGB, and not cut short."""

    shape: tuple[int, ...]
    chunks: list[memoryview]
    """Each one's type, data and checksum."""

    def is_intact(self) -> bool:
        """Without decoding it, which has a checksum of its own."""
        return all(_crc32(chunk[:-4]) == int.from_bytes(chunk[-4:]) for chunk in self.chunks)

    def decode(self) -> Array:
        """Raises RuntimeError or ValueError if it is corrupt."""
        rows = np.empty((self.shape[0], 1 + math.prod(self.shape[1:])), np.uint8)
        stream = b"".join([chunk[4:-4] for chunk in self.chunks if bytes(chunk[:4]) == b"IDAT"])
        if len(imagecodecs.deflate_decode(stream, out=rows.reshape(-1).data)) != rows.size:
            raise ValueError("too little image data")
        if rows[:, 0].max() > PAETH:
            raise ValueError("unknown filter")
        return _unfilter(rows, math.prod(self.shape[2:])).reshape(self.shape)


def parse_plain(data: bytes) -> PlainPng | None:
    """None for any other kind of file or one cut short, which libpng then decodes or names."""
    try:
        start, width, height, bits, colour, methods = HEADER.unpack_from(data)
        if (start, bits, methods) != (START, 8, bytes(3)) or colour not in CHANNELS or width * height == 0:
            return None
        view, at, kind, chunks = memoryview(data), 8, b"", []
        while kind != b"IEND":
            length, kind = struct.unpack_from(">I4s", data, at)
            chunks.append(view[at + 4 : at + length + 12])
            at += length + 12
    except struct.error:
        return None
    return PlainPng((height, width, *CHANNELS[colour]), chunks)


def _crc32(chunk: memoryview) -> int:
    """In pieces too small for zlib to give up the GIL over: getting it back takes far longer than the sum."""
    crc = 0
    for start in range(0, len(chunk), 5000):
        crc = zlib.crc32(chunk[start : start + 5000], crc)
    return crc


@helper
def _predicted(kind: int, left: int, above: int, corner: int) -> int:
    if kind == PAETH:
        by_left, by_above, by_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
        other = above if by_above <= by_corner else corner
        return left if by_left <= min(by_above, by_corner) else other
    return (left + above) >> 1 if kind == AVERAGE else above if kind == UP else 0


@kernel
def _unfilter(rows: Image, channels: int) -> Array:
    """Each row starts with its filter's kind, and holds what that filter's prediction missed."""
    pixels = np.empty((len(rows) + 1, rows.shape[1] - 1), np.uint8)
    pixels[0] = 0
    for y in range(len(rows)):
        for channel in range(channels):
            kind, missed, above, row = rows[y, 0], rows[y, 1:], pixels[y], pixels[y + 1]
            left = corner = 0
            places = range(np.uint64(channel), np.uint64(len(row)), np.uint64(channels))
            if kind == SUB:  # the usual one, in a loop of its own
                for x in places:
                    left += missed[x]
                    row[x] = left
            else:
                for x in places:
                    left = (missed[x] + _predicted(kind, left, np.int64(above[x]), corner)) & 255  # type: ignore[arg-type]
                    row[x], corner = left, np.int64(above[x])  # type: ignore[assignment]
    return pixels[1:]
