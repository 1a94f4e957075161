"""One sequence stored in each way: whether its trajectory is the same, and what reading costs over decoding alone.

python benchmarks/readers.py SEQUENCE
"""

import sys
import tempfile
import timeit
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from recordings import write_bag, write_folders, write_video
from rosbags.highlevel import AnyReader

import sandslam


def decoded(path: Path) -> Iterator[object]:
    """By the library alone."""
    if path.suffix == ".mkv":
        capture = cv2.VideoCapture(str(path))
        while (picture := capture.read()[1]) is not None:
            yield picture
    elif path.name == "folders":
        yield from (cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in path.glob("*/*.png"))
    else:
        with AnyReader([path]) as bag:
            images = [connection for connection in bag.connections if connection.msgtype.endswith("Image")]
            yield from (bag.deserialize(data, connection.msgtype) for connection, _, data in bag.messages(images))


def main(path: str) -> None:
    original, expected = sandslam.open_sequence(path), sandslam.run(path).poses
    pairs, camera = [(frame.left, frame.right) for frame in original], original.camera
    print("| stored as | largest difference, m | decoding, ms a pair | reading | ratio |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        places = [Path(scratch, name) for name in ("folders", "ros1.bag", "ros2", "side-by-side.mkv")]
        write_folders(places[0], pairs)
        write_bag(places[1], pairs, camera)
        write_bag(places[2], pairs, camera)
        write_video(places[3], map(np.hstack, pairs))
        for place in places:
            sequence, difference = (
                sandslam.open_sequence(place, camera),
                sandslam.run(place, calib=camera).poses - expected,
            )
            alone, ours = (
                1000.0 * min(timeit.repeat(lambda read=read: deque(read(), 0), number=1, repeat=7)) / len(pairs)
                for read in (lambda place=place: decoded(place), sequence.__iter__)
            )
            print(f"| {place.name} | {np.abs(difference).max():.1e} | {alone:.2f} | {ours:.2f} | {ours / alone:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1])
