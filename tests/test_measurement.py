"""Corners, descriptor matching, patch alignment and stereo."""

import cv2
import numpy as np
import pytest
from helpers import generators
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sandslam.frontends.corners import MARGIN_PX, spread_corners
from sandslam.frontends.orb import Orb
from sandslam.mapping.stereo import match_stereo
from sandslam.tracking import patches
from sandslam.tracking.descriptors import chance_distance, match, pack
from sandslam.tracking.frame import prepare_frames

LEEWAY = np.array([[0.1, 0.1, 10.0]] * 2)


def prepare_frame(frontend, left, right):
    return prepare_frames(frontend, [(left, right)])[0]


def warped(image, matrix):
    """By cubic splines, in floating point: nothing in common with the sampling under test."""
    inverse = np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[[1, 0, 2]][:, [1, 0, 2]]
    return ndimage.affine_transform(image.astype(float), inverse, mode="nearest").clip(0, 255)


def test_corners_are_maxima_of_the_smaller_eigenvalue(frames):
    image = frames[0].left
    gx, gy = (cv2.Sobel(image, cv2.CV_64F, *order) / 8 for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.GaussianBlur(product, (5, 5), 0) for product in (gx * gx, gx * gy, gy * gy))
    response = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    columns, rows = spread_corners(image, 500).astype(int).T
    assert len(rows) == 500
    assert np.allclose(response[rows, columns], ndimage.maximum_filter(response, 3)[rows, columns], rtol=1e-4)


def test_a_dim_half_of_the_image_gets_its_share_of_corners(frames):
    image = frames[0].left.copy()
    image[:, :320] //= 3
    assert 0.4 < np.mean(spread_corners(image, 300)[:, 0] < 320) < 0.6


@given(generators)
def test_images_of_any_size_give_described_corners_inside_the_margin(rng):
    height, width = rng.integers(1, 60, 2)
    features = Orb().extract(rng.integers(0, 256, (height, width), np.uint8))
    assert features.descriptors.shape == (len(features.xy), 32)
    assert ((features.xy >= MARGIN_PX) & (features.xy < np.array([width, height]) - MARGIN_PX)).all()


@given(generators, st.sampled_from(["hamming", "l2"]), st.sampled_from([5.0, 20.0, np.inf]))
def test_matching_agrees_with_brute_force(rng, metric, radius):
    xy, expected_xy = rng.uniform(0, 100, (80, 2)), rng.uniform(0, 100, (50, 2))
    xy = xy[np.argsort(xy[:, 1])]
    if metric == "hamming":
        rows = rng.integers(0, 256, (130, 13), np.uint8)
        distances = np.bitwise_count(rows[:50, None] ^ rows[None, 50:]).sum(axis=2).astype(float)
    else:
        rows = rng.normal(size=(130, 7))
        distances = np.linalg.norm(rows[:50, None] - rows[None, 50:], axis=2)
    limit = np.median(distances)
    distances[np.abs(expected_xy[:, None] - xy[None]).max(axis=2) > radius] = np.inf
    best, (closest, runner_up) = distances.argmin(axis=1), np.sort(distances)[:, :2].T
    expected = np.full(50, -1)
    for i in np.argsort(closest, kind="stable"):
        if closest[i] <= min(limit, 0.95 * runner_up[i]) and best[i] not in expected:
            expected[i] = best[i]
    found = match(expected_xy, pack(rows[:50], metric), xy, pack(rows[50:], metric), (radius, radius), limit, 0.95)
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_the_learned_threshold_passes_the_stated_share_of_strangers(scale):
    rows = scale * np.random.default_rng(0).normal(size=(1000, 16))
    threshold = chance_distance(pack(rows, "l2"), 0.05)
    assert np.mean(np.linalg.norm(rows[:300, None] - rows[None, 300:], axis=2) < threshold) == pytest.approx(
        0.05, abs=0.015
    )


def test_alignment_finds_patches_to_a_fraction_of_a_pixel_under_warp_and_exposure(frames):
    image, rng = cv2.GaussianBlur(frames[0].left, (3, 3), 0.7), np.random.default_rng(0)
    matrix = np.array([[1.15, 0.05, -40.3], [-0.04, 1.1, 2.6]])
    target = (0.7 * warped(image, matrix) + 30).round().astype(np.uint8)
    centres = spread_corners(image, 400).astype(np.int64)
    truth = centres @ matrix[:, :2].T + matrix[:, 2]
    inside = ((truth > 12) & (truth < [628, 228])).all(axis=1)
    guesses = np.tile(matrix + np.array([[0.04, 0, 0], [0, -0.04, 0]]), (inside.sum(), 1, 1))
    guesses[:, :, 2] = truth[inside] + rng.uniform(-1, 1, (inside.sum(), 2))
    aligned = patches.align(target, patches.cut(image, centres[inside]), guesses, LEEWAY)
    good = aligned.correlation > 0.95
    assert good.mean() > 0.95
    assert np.quantile(np.linalg.norm(aligned.warps[good, :, 2] - truth[inside][good], axis=1), 0.9) < 0.06


@pytest.mark.parametrize("centre", [(2.0, 100.0), (100.0, 238.0), (-1e9, 5.0), (np.nan, np.nan), (np.inf, 50.0)])
def test_alignment_outside_the_image_fails(frames, centre):
    patch, warp = patches.cut(frames[0].left, np.array([[100, 100]])), np.column_stack([np.eye(2), centre])
    assert patches.align(frames[0].left, patch, warp[None], LEEWAY).correlation == [-1.0]


def test_stereo_measures_the_disparity_and_slant_of_a_plane(frames):
    left, slope, nearest = frames[0].left, np.array([0.02, 0.15]), 4.37
    right = 0.9 * warped(left, np.array([[1 - slope[0], -slope[1], -nearest], [0, 1, 0]]))
    frame = prepare_frame(Orb(), left, right.round().astype(np.uint8))
    xy = frame.xy[frame.xy[:, 0] > 70] + 0.3
    stereo = match_stereo(frame, xy, np.tile([0.0, 90.0], (len(xy), 1)), 0.85)
    errors = (stereo.disparity - nearest - xy @ slope)[stereo.found]
    assert stereo.found.mean() > 0.85
    assert abs(np.median(errors)) < 0.01
    assert np.quantile(np.abs(errors), 0.95) < 0.1
    assert np.median(stereo.slope[stereo.found], axis=0) == pytest.approx(slope, abs=0.02)


def test_stereo_refuses_a_repeating_pattern():
    left = np.tile(np.random.default_rng(0).integers(0, 256, (100, 12), np.uint8), 30)
    frame = prepare_frame(Orb(), left, np.roll(left, -5, axis=1))
    xy = frame.xy[frame.xy[:, 0] > 100]
    assert len(xy) > 50
    assert not match_stereo(frame, xy, np.tile([0.0, 60.0], (len(xy), 1)), 0.85).found.any()


def test_stereo_agrees_with_laser_disparity_on_real_images(real_data):
    root, errors = real_data / "kitti-stereo-2012", []
    for truth_file in sorted(root.glob("disp_noc/*.png")):
        truth = cv2.imread(str(truth_file), cv2.IMREAD_UNCHANGED) / 256
        left, right = (cv2.imread(str(root / f"image_{side}" / truth_file.name), 0) for side in (0, 1))
        frame = prepare_frame(Orb(), left, right)
        stereo = match_stereo(frame, frame.xy, np.tile([-1.0, 175.0], (len(frame.xy), 1)), 0.85)
        expected = truth[tuple(frame.xy.astype(int).T[::-1])]
        errors += list(np.abs(stereo.disparity - expected)[stereo.found & (expected > 0)])
    assert len(errors) > 1000
    assert np.median(errors) < 0.5
    assert np.mean(np.array(errors) > 3) < 0.05


def test_orb_descriptors_are_opencvs(frames):
    image, orb = frames[0].left, Orb()
    xy = orb.extract(image).xy
    xy = xy[np.all((xy > 16) & (xy < np.subtract(image.shape[::-1], 17)), axis=1)]
    theirs = cv2.ORB.create(nlevels=1, edgeThreshold=0).compute(image, cv2.KeyPoint.convert(xy))[1]
    assert np.unpackbits(orb.describe(image, xy) ^ theirs).mean() < 0.01  # its blur rounds differently
