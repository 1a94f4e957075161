"""Descriptors for the HPatches benchmark's own scorer."""

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from sandslam.errors import InputError
from sandslam.frontends.patch.network import SIDE, DescriptorNetwork
from sandslam.io.files import claim_file, read_bytes, write_whole
from sandslam.io.images import FILE_MB
from sandslam.learning.inference import apply, made_fast

HPATCHES_SIDE = 65
COLUMNS = ("ref", *(f"{noise}{view}" for noise in "eht" for view in range(1, 6)))


def export_hpatches(
    release: str | Path,
    out: str | Path,
    weights: str | Path | None = None,
    *,
    device: str = "auto",
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Each SEQUENCE/NAME.png, a column of patches, becomes OUT/SEQUENCE/NAME.csv. Returns how many sequences."""
    sequences = sorted(file.parent for file in Path(release).glob("*/ref.png"))
    if not sequences:
        raise InputError(f"{release}: is not HPatches' patch release, whose folders each hold ref.png, e1.png and more")
    network = made_fast(DescriptorNetwork.load(Path(weights) if weights else None), device)
    files = {each / f"{name}.png": Path(out, each.name, f"{name}.csv") for each in sequences for name in COLUMNS}
    for table in files.values():
        claim_file(table, overwrite)
    for done, (picture, table) in enumerate(files.items(), start=1):
        # These are far taller than `read_image` lets a camera's image be.
        data, text = np.frombuffer(read_bytes(picture, FILE_MB) or b"?", np.uint8), io.BytesIO()
        column = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)
        if column is None or column.shape[1:] != (HPATCHES_SIDE,) or len(column) % HPATCHES_SIDE:
            raise InputError(f"{picture}: is not a column of {HPATCHES_SIDE}x{HPATCHES_SIDE} patches")
        patches = column.reshape(-1, HPATCHES_SIDE, HPATCHES_SIDE)[:, :SIDE, :SIDE]
        np.savetxt(text, apply(network, patches), "%.5f", ",")
        write_whole(table, text.getvalue())
        if progress:
            progress(done, len(files))
    return len(sequences)
