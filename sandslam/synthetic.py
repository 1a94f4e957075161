"""A small rendered world with exact ground truth, for the demo and the tests: a ring road among round towers."""

import math
from pathlib import Path

import cv2
import numpy as np

from sandslam.arrays import Array, FloatRows, Intrinsics, Matrices, Matrix
from sandslam.geometry import se3
from sandslam.geometry.camera import StereoCamera
from sandslam.io.calibration.kitti import calibration_text
from sandslam.io.trajectory import kitti_text
from sandslam.jit import helper, kernel
from sandslam.threads import map_ahead, thread_count

WIDTH, HEIGHT = 640, 240
CAMERA = StereoCamera(fx=380.0, fy=380.0, cx=319.5, cy=109.5, baseline_m=0.5)
LAP_FRAMES, FRAME_PERIOD_S = 180, 0.1
DEMO_FRAMES = LAP_FRAMES + 30
"""Far enough into the second lap to close the loop."""
ROAD_RADIUS_M, CAMERA_HEIGHT_M = 22.0, 1.6
TEXELS, TEXELS_PER_M, MIP_LEVELS = 1024, 32.0, 8
SKY, NOISE = 225.0, 1.5


class Town:
    """The world's y axis points down, and the ground is y = 0."""

    def __init__(self, seed: int = 0, camera: StereoCamera = CAMERA, size: tuple[int, int] = (WIDTH, HEIGHT)) -> None:
        self._camera, self._size = camera, size
        self._seed, rng = seed, np.random.default_rng(seed)
        self._texture = _texture(rng)
        rings = []  # towers as rows of x, z, radius and height
        for count, offset_m, radii_m in ((7, -10.0, (3.0, 5.0)), (16, 11.0, (3.0, 5.5)), (9, 4.0, (0.3, 0.6))):
            bearing = (np.arange(count) + rng.uniform(0.0, 0.5, count)) * 2.0 * math.pi / count
            centres = (ROAD_RADIUS_M + offset_m) * np.column_stack([np.cos(bearing), np.sin(bearing)])
            rings.append(np.column_stack([centres, rng.uniform(*radii_m, count), rng.uniform(4.0, 11.0, count)]))
        self._towers = np.vstack([*rings, [0.0, 0.0, 80.0, 14.0]])  # the last is a far wall around it all

    def stereo_pair(self, world_from_camera: Matrix, frame: int = 0) -> tuple[Array, Array]:
        right = world_from_camera @ se3.compose(np.eye(3), np.array([self._camera.baseline_m, 0.0, 0.0]))
        return self.view(world_from_camera, frame), self.view(right, frame, side=1)

    def view(self, pose: Matrix, frame: int = 0, side: int = 0) -> Array:
        """(H, W) uint8. `frame` and `side` seed the sensor noise and set the exposure."""
        rng, exposure = (
            np.random.default_rng([self._seed, frame, side]),
            0.93**side * (1.0 + 0.1 * math.sin(frame / 15.0)),
        )
        image = _render(self._camera.intrinsics, *self._size, np.ascontiguousarray(pose), self._towers, self._texture)
        smooth = exposure * cv2.GaussianBlur(image, (5, 5), 0.7) + NOISE * rng.standard_normal(image.shape, np.float32)
        return np.asarray(smooth.round().clip(0, 255), np.uint8)


def lap(frames: int = LAP_FRAMES) -> Matrices:
    """(N, 4, 4) `world_from_camera` along the road, weaving, swaying and changing speed. `LAP_FRAMES` make a loop."""
    phase = 2.0 * math.pi * np.arange(frames) / LAP_FRAMES
    bearing, radius = phase + 0.1 * np.sin(2.0 * phase), ROAD_RADIUS_M + 1.2 * np.sin(3.0 * phase)
    height = CAMERA_HEIGHT_M + 0.05 * np.sin(11.0 * phase)
    positions = np.column_stack([radius * np.cos(bearing), -height, radius * np.sin(bearing)])
    rotations = [
        cv2.Rodrigues(np.array([0.0, 0.15 * math.cos(3.0 * at) - heading, 0.0]))[0]
        @ cv2.Rodrigues(np.array([0.01 * math.sin(17.0 * at), 0.0, 0.015 * math.sin(7.0 * at)]))[0]
        for at, heading in zip(phase, bearing, strict=True)
    ]
    return se3.compose(np.array(rotations), positions)


def write_sequence(folder: Path, frames: int = DEMO_FRAMES, seed: int = 0) -> None:
    """Render a drive in KITTI's odometry layout, with its ground truth in poses.txt."""
    town, poses = Town(seed), lap(frames)

    def write_frame(frame: int) -> None:
        for camera, image in enumerate(town.stereo_pair(poses[frame], frame)):
            (folder / f"image_{camera}" / f"{frame:06d}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())

    for camera in (0, 1):
        (folder / f"image_{camera}").mkdir(parents=True, exist_ok=True)
    list(map_ahead(write_frame, range(frames), thread_count(None)))
    (folder / "calib.txt").write_text(calibration_text(CAMERA))
    (folder / "times.txt").write_text("".join(f"{FRAME_PERIOD_S * frame:.6f}\n" for frame in range(frames)))
    (folder / "poses.txt").write_text(kitti_text(se3.invert(poses[0]) @ poses))


def _texture(rng: np.random.Generator) -> FloatRows:
    """Overlapping rectangles of all sizes, as in streets, with ever smaller copies stacked below."""
    level = np.full((TEXELS, TEXELS), 120.0, np.float32)
    for size in np.sort(4.0 / rng.uniform(0.002, 1.0, 25_000) ** 0.55)[::-1]:
        (x, y), (width, height) = rng.integers(-20, TEXELS, 2), (size * rng.uniform(0.5, 1.5, 2)).astype(int)
        level[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = rng.uniform(30.0, 210.0)
    stack = np.zeros((2 * TEXELS, TEXELS), np.float32)
    for shrink in range(MIP_LEVELS):
        side = TEXELS >> shrink
        stack[-2 * side : -side, :side] = cv2.resize(level, (side, side), interpolation=cv2.INTER_AREA)
    return stack


@helper
def _texel(texture: FloatRows, s: float, t: float, level: int) -> float:
    side = TEXELS >> level
    x, y, top = s * side / TEXELS - 0.5, t * side / TEXELS - 0.5, 2 * (TEXELS - side)
    column, row = math.floor(x), math.floor(y)
    upper, lower = texture[top + (row & (side - 1))], texture[top + ((row + 1) & (side - 1))]
    left, right, a, b = column & (side - 1), (column + 1) & (side - 1), x - column, y - row
    return float((upper[left] * (1 - a) + upper[right] * a) * (1 - b) + (lower[left] * (1 - a) + lower[right] * a) * b)


@helper
def _shade(texture: FloatRows, s_m: float, t_m: float, footprint_m: float) -> float:
    detail = min(max(math.log2(footprint_m * TEXELS_PER_M), 0.0), MIP_LEVELS - 1.001)
    level, s, t = int(detail), s_m * TEXELS_PER_M, t_m * TEXELS_PER_M
    return _texel(texture, s, t, level) * (1 + level - detail) + _texel(texture, s, t, level + 1) * (detail - level)


@kernel
def _render(
    intrinsics: Intrinsics, columns: int, rows: int, world_from_camera: Matrix, towers: Matrix, texture: FloatRows
) -> FloatRows:
    """Cast a ray through each pixel."""
    (fx, fy, cx, cy, _), m = intrinsics, world_from_camera
    image, depths, owners = np.empty((rows, columns), np.float32), np.empty(columns), np.empty(columns, np.int64)
    rays = np.empty((3, columns))
    for row in range(rows):
        for column in range(columns):
            for axis in range(3):
                rays[axis, column] = m[axis, 0] * (column - cx) / fx + m[axis, 1] * (row - cy) / fy + m[axis, 2]
            depths[column], owners[column] = -m[1, 3] / rays[1, column] if rays[1, column] > 0.0 else np.inf, -1
        for tower in range(len(towers)):
            x, z, radius, height = (
                towers[tower, 0] - m[0, 3],
                towers[tower, 1] - m[2, 3],
                towers[tower, 2],
                towers[tower, 3],
            )
            clearance = x * x + z * z - radius * radius
            side = -1.0 if clearance > 0.0 else 1.0  # from inside, the far side shows
            for column in range(columns):
                flat, along = rays[0, column] ** 2 + rays[2, column] ** 2, rays[0, column] * x + rays[2, column] * z
                depth = (along + side * np.sqrt(along * along - flat * clearance)) / flat
                hit = (depth > 0.0) & (depth < depths[column]) & (m[1, 3] + depth * rays[1, column] > -height)
                depths[column], owners[column] = depth if hit else depths[column], tower if hit else owners[column]
        for column in range(columns):
            depth, tower = depths[column], owners[column]
            x, y = m[0, 3] + depth * rays[0, column], m[1, 3] + depth * rays[1, column]
            z = m[2, 3] + depth * rays[2, column]
            if depth == np.inf:
                image[row, column] = SKY
            elif tower < 0:
                image[row, column] = 0.7 * _shade(texture, x, z, depth / fx / math.sqrt(rays[1, column]))
            else:
                around_m = towers[tower, 2] * math.atan2(z - towers[tower, 1], x - towers[tower, 0])
                image[row, column] = _shade(texture, around_m + 13.7 * tower, y + 7.3 * tower, 1.3 * depth / fx)
    return image
