"""sensor_msgs' Image, CompressedImage and CameraInfo."""

from typing import Any

import cv2
import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.io.calibration.document import Document
from sandslam.io.images import decode_raw, require_size

# OpenCV names a Bayer pattern by its second row, and ROS by its first.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **dict.fromkeys(("mono8", "8uc1"), (8, 1, None)),
    **dict.fromkeys(("mono16", "16uc1"), (16, 1, None)),
    **dict.fromkeys(("yuv422", "uyvy"), (8, 2, cv2.COLOR_YUV2GRAY_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (8, 2, cv2.COLOR_YUV2GRAY_YUY2)),
    "8uc3": (8, 3, cv2.COLOR_BGR2RGB),
    **{f"rgb{bits}": (bits, 3, None) for bits in (8, 16)},
    **{f"bgr{bits}": (bits, 3, cv2.COLOR_BGR2RGB) for bits in (8, 16)},
    **{f"rgba{bits}": (bits, 4, cv2.COLOR_RGBA2RGB) for bits in (8, 16)},
    **{f"bgra{bits}": (bits, 4, cv2.COLOR_BGRA2RGB) for bits in (8, 16)},
    **{f"bayer_{pattern}{bits}": (bits, 1, code) for pattern, code in BAYER.items() for bits in (8, 16)},
}
"""Bits, channels, and the conversion to grey or RGB."""


def decode_pair(left: Any, right: Any, name: str) -> tuple[Array, Array]:
    return _decode(left, name), _decode(right, name)


def as_document(info: Any) -> Document:
    """With the names of a camera_info file. ROS 1 spells the matrices in capitals."""
    names = {
        "camera_matrix": "k",
        "distortion_coefficients": "d",
        "rectification_matrix": "r",
        "projection_matrix": "p",
    }
    values = {
        name: getattr(info, letter if hasattr(info, letter) else letter.upper()) for name, letter in names.items()
    }
    return Document(
        values | {"distortion_model": info.distortion_model, "image_width": info.width, "image_height": info.height}
    )


def _decode(message: Any, name: str) -> Array:
    if hasattr(message, "format"):
        image, (encoding, *_) = np.asarray(decode_raw(message.data.tobytes(), name)), message.format.lower().split(";")
        return cv2.cvtColor(image, BAYER[encoding[6:10]]) if encoding[6:10] in BAYER and image.ndim == 2 else image
    if (encoding := message.encoding.lower()) not in ENCODINGS:
        raise InputError(f"{name}: the encoding {message.encoding!r} is not grey, RGB, BGR, Bayer or YUV 4:2:2")
    (bits, channels, conversion), width, height = ENCODINGS[encoding], message.width, message.height
    require_size(name, width, height)
    row_bytes = width * channels * bits // 8
    if not (0 < row_bytes <= message.step and 0 < height * message.step <= len(message.data)):
        raise InputError(f"{name}: {len(message.data)} bytes cannot hold {width}x{height} pixels of {encoding}")
    rows = np.ascontiguousarray(message.data[: height * message.step].reshape(height, -1)[:, :row_bytes])
    values = rows if bits == 8 else rows.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16)
    image = values if channels == 1 else values.reshape(height, width, channels)
    return image if conversion is None else cv2.cvtColor(image, conversion)
