import os
import signal

import cv2
import numpy as np
from hypothesis import strategies
from scipy.spatial.transform import Rotation

import sandslam
from sandslam.frontends.orb import Orb
from sandslam.geometry import se3
from sandslam.geometry.rectification import Lens, Rig
from sandslam.synthetic import Town

generators = strategies.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_poses(rng, count, turn_rad=1.0, shift_m=5.0):
    rotations = Rotation.from_rotvec(rng.normal(0, turn_rad, (count, 3))).as_matrix()
    return se3.compose(rotations, rng.normal(0, shift_m, (count, 3)))


def shifted(x=0.0, y=0.0, z=0.0):
    return se3.compose(np.eye(3), np.array([x, y, z]))


def worst_error_m(poses, truth):
    return np.linalg.norm(poses[:, :3, 3] - truth[:, :3, 3], axis=1).max()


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


class FloatOrb:
    """ORB's bits as floats of any size."""

    metric = "l2"

    def __init__(self, scale=1.0):
        self.scale = scale

    def extract(self, image):
        features = Orb().extract(image)
        return sandslam.Features(features.xy, self.scale * np.unpackbits(features.descriptors, axis=1))


class RandomDescriptors:
    metric = "hamming"

    def __init__(self, corners="spread"):
        self.orb, self.rng = Orb(corners=corners), np.random.default_rng(0)

    def extract(self, image):
        features = self.orb.extract(image)
        return sandslam.Features(features.xy, self.rng.integers(0, 256, features.descriptors.shape, np.uint8))


class InterruptedOrb:
    """Sends its own process a signal, twice, during its eleventh frame."""

    metric, calls = "hamming", 0

    def __init__(self, name="SIGINT"):
        self.signal = getattr(signal, name)

    def extract(self, image):
        self.calls += 1
        if self.calls == 11:
            os.kill(os.getpid(), self.signal)
            os.kill(os.getpid(), self.signal)
        return Orb().extract(image)
