"""Stereo pairs as users' lenses see them and their tools store them, for benchmarks and tests."""

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import sandslam
from sandslam.geometry import se3
from sandslam.geometry.rectification import Lens, Rig
from sandslam.synthetic import Town


def raw_rig(fisheye=False):
    """Two unlike lenses, turned against each other."""
    size, focal = ((512, 384), 210.0) if fisheye else ((560, 280), 400.0)
    distortion = np.array([0.01, 0.002, -0.002, 0.0002] if fisheye else [-0.25, 0.07, 2e-4, -1e-4, 0.0])
    left = Lens.of(focal, focal - 1, size[0] / 2 + 4, size[1] / 2 - 3, distortion, fisheye)
    right = Lens.of(focal + 3, focal + 1, size[0] / 2 - 6, size[1] / 2 + 5, 1.03 * distortion, fisheye)
    return Rig(left, right, se3.exp(np.array([-0.4, 0.01, -0.02, 0.015, -0.02, 0.01])), size)


def raw_pairs(rig, poses):
    """What a rig sees of the town, with its left camera at these poses."""
    wide = sandslam.StereoCamera(*[rig.left.matrix[0, 0]] * 2, 450.0, 300.0, 1e-9)
    town, pixels = Town(1, wide, (900, 600)), np.indices(rig.size[::-1], float)[::-1].reshape(2, 1, -1).T.copy()
    maps = [
        cv2.fisheye.undistortPoints(pixels, lens.matrix, lens.distortion, P=wide.matrix)
        if lens.fisheye
        else cv2.initInverseRectificationMap(
            lens.matrix, lens.distortion, np.eye(3), wide.matrix, rig.size, cv2.CV_32FC2
        )[0]
        for lens in (rig.left, rig.right)
    ]
    maps = [each.reshape(*rig.size[::-1], 2).astype(np.float32) for each in maps]
    for frame, pose in enumerate(poses):
        views = (town.view(pose @ side, frame) for side in (np.eye(4), se3.invert(rig.right_from_left)))
        yield [cv2.remap(view, where, None, cv2.INTER_LINEAR) for view, where in zip(views, maps, strict=True)]


def write_folders(home, pairs, sides=("left", "right"), name="{n}.png", convert=None):
    for number, pair in enumerate(pairs):
        for side, image in zip(sides, pair, strict=True):
            (file := home / side / name.format(n=number, side=side)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(cv2.imencode(file.suffix.lower(), convert(image) if convert else image)[1])


def write_video(path, pictures):
    """Losslessly, at 10 Hz."""
    writer = None
    for picture in pictures:
        writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, picture.shape[::-1], False)
        writer.write(picture)
    writer.release()


def write_bag(path, pairs, camera, encoding="mono8", names=("/stereo/left", "/stereo/right"), missing=(), skew_s=0.0):
    """ROS 1 if the name ends in .bag, and MCAP if in mcap. `missing` holds (side, frame)."""
    is_ros1 = path.suffix == ".bag"
    store, connections = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE), {}
    types, serialise = store.types, store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def write(topic, kind, nanoseconds, *fields):
        kind, stamp = f"sensor_msgs/msg/{kind}", types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
        message = types[kind](types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "camera"), *fields)
        connections[topic] = connections.get(topic) or bag.add_connection(topic, kind, typestore=store)
        bag.write(connections[topic], nanoseconds, serialise(message, kind))

    storage = rosbag2.StoragePlugin["MCAP" if path.name.endswith("mcap") else "SQLITE3"]
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=storage) as bag:
        for number, pair in enumerate(pairs):
            for side, (name, image) in enumerate(zip(names, pair, strict=True)):
                at = 10**18 + number * 10**8 + round(side * skew_s * 1e9)
                projection = np.column_stack([camera.matrix, [-side * camera.fx * camera.baseline_m, 0, 0]]).ravel()
                lens = np.zeros(5), camera.matrix.ravel(), np.eye(3).ravel(), projection
                whole = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
                write(f"{name}/camera_info", "CameraInfo", at, *image.shape, "plumb_bob", *lens, 0, 0, whole)
                if (side, number) in missing:
                    continue
                if encoding == "png":
                    write(
                        f"{name}/image_raw/compressed",
                        "CompressedImage",
                        at,
                        "png",
                        cv2.imencode(".png", image)[1].ravel(),
                    )
                    continue
                values = (image * np.uint16(256)).astype(">u2") if encoding == "mono16" else image
                rows = np.pad(values.repeat(3 if encoding == "bgr8" else 1, axis=1).view(np.uint8), ((0, 0), (0, 4)))
                write(f"{name}/image_raw", "Image", at, *image.shape, encoding, 1, rows.shape[1], rows.ravel())
