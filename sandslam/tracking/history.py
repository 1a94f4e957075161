"""Every frame's pose, held relative to keyframes so that it follows them when they are optimised."""

import numpy as np

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry import se3


class History:
    def __init__(self) -> None:
        self._keyframe_from_camera: list[Matrix] = []
        self._keyframe_frames: list[int] = []

    def append(self, keyframe_from_camera: Matrix, is_keyframe: bool) -> None:
        """Record a pose relative to the last keyframe before its frame."""
        if is_keyframe:
            self._keyframe_frames.append(len(self._keyframe_from_camera))
        self._keyframe_from_camera.append(keyframe_from_camera)

    def poses(self, world_from_keyframe: Matrices) -> Matrices:
        """(N, 4, 4). A frame is placed from the keyframes on both sides of it, the nearer counting for more."""
        relative, starts = np.reshape(self._keyframe_from_camera, (-1, 4, 4)), np.array(self._keyframe_frames)
        poses = relative.copy()
        for keyframe, start in enumerate(starts):
            before = poses[start] = world_from_keyframe[keyframe]
            if keyframe + 1 == len(starts):
                poses[start + 1 :] = before @ relative[start + 1 :]
            else:
                end = starts[keyframe + 1]
                after = world_from_keyframe[keyframe + 1] @ se3.invert(relative[end])
                share = np.arange(1, end - start)[:, None, None] / (end - start)
                poses[start + 1 : end] = (before + share * (after - before)) @ relative[start + 1 : end]
        return se3.rigid(poses)
