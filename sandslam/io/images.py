"""Reading image files."""

import struct
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.io.files import read_bytes

FILE_MB = 512
MEGAPIXELS = 100


def read_png(path: Path) -> Array:
    """uint8, grey (H, W) or RGB (H, W, 3)."""
    image = _decode(path, bits=8)
    if image.ndim == 3:  # any alpha channel goes
        return np.ascontiguousarray(image[..., :3] if image.shape[2] > 2 else image[..., 0])
    return image


def read_image(path: Path) -> Array:
    """The same from PNG, JPEG or any other format of OpenCV's."""
    if path.suffix.lower() == ".png":
        return read_png(path)
    image = cv2.imdecode(np.frombuffer(read_bytes(path, FILE_MB) or b" ", np.uint8), cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise InputError(f"{path}: corrupt, cut short, or not an image")
    _check_size(path, *image.shape[1::-1])
    return image


def read_png16(path: Path) -> Array:
    """uint16, as KITTI stores disparity and flow."""
    return _decode(path, bits=16)


def _decode(path: Path, bits: int) -> Array:
    """OpenCV decodes as fast, but prints the cause of a failure instead of raising it."""
    data = read_bytes(path, FILE_MB)
    if data[12:16] == b"IHDR" and len(data) > 24:
        _check_size(path, *struct.unpack(">II", data[16:24]))
    try:
        image: Array = imagecodecs.png_decode(data)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path}: corrupt or cut short ({error})") from error
    if 8 * image.itemsize != bits:
        raise InputError(f"{path}: has {8 * image.itemsize} bits a channel instead of {bits}")
    return image


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MEGAPIXELS * 10**6:
        raise InputError(f"{path}: {width}x{height} is past the limit of {MEGAPIXELS} megapixels")
