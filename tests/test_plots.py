import xml.etree.ElementTree as ElementTree

import cv2
import numpy as np
import pytest
from helpers import generators, random_poses
from hypothesis import given

from sandslam import InputError, Trajectory
from sandslam.eval import drift, evaluate
from sandslam.eval.labels import distinct_labels
from sandslam.eval.overlay import ground_axes, overlay
from sandslam.eval.plots import plot
from sandslam.geometry import se3
from sandslam.io.trajectory import kitti_text, tum_text
from sandslam.synthetic import lap


def texts_in(svg):
    """matplotlib draws letters as outlines, and notes each text in a comment."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    return {node.text.strip() for node in ElementTree.parse(svg, parser).iter(ElementTree.Comment)}


def stretched(poses, factor):
    return se3.compose(poses[:, :3, :3], factor * poses[:, :3, 3])


def test_the_command_draws_every_kind_from_mixed_formats(cli, tmp_path):
    truth = stretched(lap(), 3.0)
    (tmp_path / "truth.txt").write_text(kitti_text(truth))
    (tmp_path / "_a $b$.txt").write_text(kitti_text(stretched(truth, 1.01)))
    (tmp_path / "c.tum").write_text(tum_text(stretched(truth, 0.98), np.arange(len(truth)) / 10))
    done = cli("plot", "_a $b$.txt", "c.tum", "--truth", "truth.txt", "--kind", "all", "--out", "all.svg")
    assert (done.returncode, done.stderr) == (0, "")
    wanted = {"_a $b$.txt", "c.tum", "ground truth", "x (m)", "z (m)", "position error (m)", "speed (km/h)"}
    assert wanted <= texts_in(tmp_path / "all.svg")


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_a_figure_is_the_same_bytes_every_time(tmp_path, suffix, magic):
    for name in "ab":
        plot({"one": stretched(lap(), 1.02)}, tmp_path / f"{name}.{suffix}", lap(), colour_by_error=True)
    assert (tmp_path / f"a.{suffix}").read_bytes().startswith(magic)
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def test_axes_are_equal(tmp_path):
    corners = np.array([[0, 0, 0], [30, 0, 0], [30, 0, 10], [0, 0, 10], [0, 0, 0]], float)
    plot({"box": se3.compose(np.tile(np.eye(3), (5, 1, 1)), corners)}, tmp_path / "box.png")
    picture = cv2.imread(str(tmp_path / "box.png"))[100:].astype(int)  # below the legend
    rows, columns = np.nonzero(picture[..., 0] - picture[..., 2] > 100)
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(3.0, abs=0.05)


def test_the_plane_goes_by_the_data():
    z_up = se3.exp(np.array([0, 0, 0, -np.pi / 2, 0, 0]))
    uphill = se3.compose(np.tile(np.eye(3), (50, 1, 1)), np.outer(np.arange(50), [0.0, -0.05, 1.0]))
    assert [ground_axes(poses) for poses in (lap(), uphill, lap(1))] == [(0, 2)] * 3
    assert [ground_axes(z_up @ poses) for poses in (lap(), uphill)] == [(0, 1)] * 2


@given(generators)
def test_plotted_errors_are_those_that_are_scored(rng):
    truth = random_poses(rng, 30)
    estimate = random_poses(rng, 1)[0] @ truth @ random_poses(rng, 30, 0.02, 0.1)
    laid, scores = overlay(Trajectory(estimate), Trajectory(truth)), evaluate(estimate, truth)
    assert np.sqrt(np.mean(laid.errors_m**2)) == pytest.approx(scores["ape_rmse_m"])
    assert laid.errors_deg.max() == pytest.approx(scores["ape_max_deg"])


def test_drift_by_length_and_speed_finds_a_known_scale_error():
    truth = se3.compose(np.tile(np.eye(3), (1000, 1, 1)), np.outer(np.arange(1000), [0.0, 0.0, 1.0]))
    errors = drift.segment_errors(stretched(truth, 1.02), truth, drift.segments_for(999.0))
    by_length, by_speed = errors.by_length(), errors.by_speed(np.arange(1000) / 10.0)
    assert (list(by_length), list(by_speed)) == (list(range(100, 900, 100)), pytest.approx([28.8, 36.0]))
    assert [errors.percent[members].mean() for members in by_length.values()] == pytest.approx([2.0] * 8, abs=0.03)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.gif", {}, "must end in"),
        ("a.png", {"kind": "error"}, "--truth"),
        ("a.png", {"colour_by_error": True}, "--truth"),
        ("a.png", {"truth": lap(7)}, "has 180 poses and the truth has 7"),
        ("mine.png", {}, "--overwrite"),
    ],
)
def test_a_plot_that_cannot_be_made_says_why_and_touches_nothing(tmp_path, name, options, cause):
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(InputError, match=cause):
        plot({"one": lap()}, tmp_path / name, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_labels_are_as_short_as_tells_them_apart():
    paths = ["/a/orb/trajectory.txt", "/a/x/00", "/a/y/00", "/b/c.tum", "/b/c.tum"]
    assert distinct_labels(paths) == ["orb", "x/00", "y/00", "c.tum", "c.tum (5)"]
