"""ROS 1 and ROS 2 bags."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sandslam.errors import InputError, one_line
from sandslam.geometry.rectification import Rig
from sandslam.io.calibration import find_calibration, formats
from sandslam.io.calibration.document import naming
from sandslam.io.loaders import ros_messages
from sandslam.io.loaders.pairing import pair_by_time
from sandslam.io.recording import Recording, Shot, Stream
from sandslam.settings import InputSettings

SUFFIXES = (".bag", ".db3", ".mcap")
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
SIDE_WORDS = (
    ("left", "right"), ("cam0", "cam1"), ("cam_0", "cam_1"), ("camera0", "camera1"), ("infra1", "infra2"),
    ("fisheye1", "fisheye2"), ("image_0", "image_1"), ("_l/", "_r/"),
)  # fmt: skip


class Bag:
    """A ROS 1 or ROS 2 bag, with raw or compressed images."""

    def recognises(self, path: Path, settings: InputSettings) -> bool:
        is_ros2_folder = (path / "metadata.yaml").is_file() and any(
            file.suffix in (*SUFFIXES, ".zstd") for file in path.iterdir()
        )
        return is_ros2_folder or (path.suffix in SUFFIXES and path.is_file())

    def open(self, path: Path, settings: InputSettings) -> Recording:
        with _reading(path) as bag:
            topics = _image_topics(path, bag, settings)
            count = min(bag.topics[topic].msgcount for topic in topics)
            calib = [] if settings.calib else _camera_info(path, bag, topics) or find_calibration(path.parent)
        left_out: list[str] = []

        def shots() -> Iterator[Shot]:
            pairs = pair_by_time(_images(path, topics), settings.max_skew_s, left_out, path)
            for number, stamp, left, right in pairs:
                name = f"{path}, frame {number}"
                yield Shot(number, stamp, partial(ros_messages.decode_pair, left, right, name), name)

        files = sorted(path.iterdir()) if path.is_dir() else [path]
        is_rectified = "rect" in re.split(r"[/_]", topics[0])
        return Recording(path, Stream(shots, count), calib, left_out=left_out, files=files, is_rectified=is_rectified)


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    try:  # ROS 2 bags before Iron do not define their messages
        types = None if path.suffix == ".bag" else get_typestore(Stores.ROS2_HUMBLE)
        with AnyReader([path], default_typestore=types) as bag:
            yield bag
    except InputError:
        raise
    except Exception as error:  # rosbags lets through the errors of each storage and compression library
        raise InputError(f"{path}: is corrupt, cut short, or not a bag: {one_line(error)}") from error


def _messages(bag: Any, topics: list[str]) -> Iterator[tuple[int, Any]]:
    """Each one's topic, by its place in the list, and the message."""
    for connection, _, data in bag.messages([each for each in bag.connections if each.topic in topics]):
        yield topics.index(connection.topic), bag.deserialize(data, connection.msgtype)


def _images(path: Path, topics: list[str]) -> Iterator[tuple[int, float, Any]]:
    with _reading(path) as bag:
        promised, given = sum(bag.topics[topic].msgcount for topic in topics), 0
        for side, message in _messages(bag, topics):
            stamp, given = message.header.stamp, given + 1
            yield side, (stamp.sec * 10**9 + stamp.nanosec) / 10**9, message
    if given < promised:  # rosbags passes over a damaged part of an MCAP file
        raise InputError(f"{path}: is corrupt or cut short: it gives only {given} of its {promised} images")


def _image_topics(path: Path, bag: Any, settings: InputSettings) -> list[str]:
    present = sorted(name for name, topic in bag.topics.items() if topic.msgtype in IMAGE_TYPES and topic.msgcount)
    listed = f"its image topics are {', '.join(present) or 'none'}"
    if settings.left or settings.right:
        by_name = {name.lstrip("/"): name for name in present}
        named = [by_name.get((side or "").lstrip("/"), "") for side in (settings.left, settings.right)]
        if not all(named) or named[0] == named[1]:
            raise InputError(f"{path}: --left and --right must name two topics, and {listed}")
        return named
    lower = {name.lower(): name for name in present if "depth" not in name.lower()}
    partners = ((name, name.replace(*words)) for name in lower for words in SIDE_WORDS if words[0] in name)
    pairs = [[lower[left], lower[right]] for left, right in partners if right in lower]
    if len(pairs) != 1:
        raise InputError(
            f"{path}: holds {len(pairs) or 'no'} stereo pairs by name: choose with --left and --right; {listed}"
        )
    return pairs[0]


def _camera_info(path: Path, bag: Any, images: list[str]) -> Rig | None:
    """Each image topic's is in the same namespace, or the nearest above it."""
    documents = []
    for topic in images:
        parts = topic.split("/")
        nearest_first = ("/".join([*parts[:depth], "camera_info"]) for depth in range(len(parts), 0, -1))
        info = next(
            (name for name in nearest_first if name in bag.topics and bag.topics[name].msgtype == INFO_TYPE), None
        )
        if info is None or (found := next(_messages(bag, [info]), None)) is None:
            return None
        documents.append(ros_messages.as_document(found[1]))
    with naming(f"{path}: its camera_info cannot be used, so name a calibration with --calib"):
        return formats.ros(documents)
