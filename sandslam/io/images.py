"""Reading image files."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.io.text import read_bytes

FILE_MB = 512
MEGAPIXELS = 100


def read_png(path: Path) -> Array:
    """uint8, grey (H, W) or RGB (H, W, 3).

    OpenCV decodes as fast, but prints the cause of a failure instead of raising it.
    """
    data = read_bytes(path, FILE_MB)
    if data[12:16] == b"IHDR" and len(data) > 24:
        width, height = struct.unpack(">II", data[16:24])
        if width * height > MEGAPIXELS * 10**6:
            raise InputError(f"{path}: {width}x{height} is past the limit of {MEGAPIXELS} megapixels")
    try:
        image: Array = imagecodecs.png_decode(data)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: corrupt or cut short ({error})") from error
    if image.dtype != np.uint8:
        raise InputError(f"{path}: has {8 * image.itemsize} bits a channel, where KITTI's images have 8")
    if image.ndim == 3:  # any alpha channel goes
        return np.ascontiguousarray(image[..., :3] if image.shape[2] > 2 else image[..., 0])
    return image
