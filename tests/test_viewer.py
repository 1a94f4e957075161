"""The viewer, in real windows on a virtual screen."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

import sandslam
from sandslam import InputError
from sandslam.io import run_folder

FIRST_FORMAT = Path(__file__).parent / "stored" / "run-v1"


@pytest.fixture
def screen(monkeypatch, tmp_path):
    """Starts Xvfb, and gives a function that photographs it as BGR."""
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-fbdir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield lambda: np.fromfile(tmp_path / "Xvfb_screen0", np.uint8)[-900 * 1400 * 4 :].reshape(900, 1400, 4)[..., :3]
        server.terminate()


def shows_path_keyframes_and_points(picture):
    blue, green, red = picture.astype(int).transpose(2, 0, 1)
    grey = (np.ptp(picture, axis=2) < 10) & (red > 70)
    return all(np.count_nonzero(mask) > 30 for mask in (green > blue + 80, blue > green + 50, grey))


def test_a_screenshot_of_a_run_in_the_first_format(cli, screen, tmp_path):
    assert cli("view", FIRST_FORMAT, "--screenshot", "map.png").returncode == 0
    assert shows_path_keyframes_and_points(cv2.imread(str(tmp_path / "map.png")))
    assert "--overwrite" in cli("view", FIRST_FORMAT, "--screenshot", "map.png").stderr


def test_the_live_view_shows_the_run_and_does_not_change_it(drive, screen):
    seen = []

    def look(done, total):
        deadline = time.monotonic() + 60
        while done == total and not any(seen) and time.monotonic() < deadline:
            seen.append(shows_path_keyframes_and_points(screen()))

    assert np.array_equal(sandslam.run(drive, view=True, progress=look).poses, sandslam.run(drive).poses)
    assert any(seen)


@pytest.mark.parametrize("display", ["", "not a display"])
def test_without_a_display_it_says_what_to_do(cli, drive, monkeypatch, tmp_path, display):
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    for done in (cli("view", FIRST_FORMAT), cli("run", drive, "--view", "--out", "out")):
        assert (done.returncode, "xvfb-run" in done.stderr) == (1, True)


def test_without_open3d_it_says_what_to_install(drive, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(InputError, match=r"\[viewer\]"):
        sandslam.run(drive, view=True)


def test_a_run_folder_in_the_first_format_opens_whole():
    stored = run_folder.read(FIRST_FORMAT)
    assert (len(stored.trajectory), len(stored.cloud.positions)) == (6, stored.summary["points"])
    assert stored.is_keyframe.sum() == stored.summary["keyframes"]
    assert sandslam.load_settings(FIRST_FORMAT / "config.yaml").mapping.points_per_keyframe == 400


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("run.json", lambda data: data.replace(b'version": 1', b'version": 99'), "newer sandslam"),
        ("run.json", lambda data: data[:20], "damaged"),
        ("map.ply", lambda data: data[:-7], "damaged"),
        ("trajectory.txt", lambda data: data.partition(b"\n")[2], "has 5 poses, but frames.csv has 6"),
    ],
)
def test_a_damaged_run_folder_is_named(tmp_path, name, spoil, cause):
    folder = shutil.copytree(FIRST_FORMAT, tmp_path / "run")
    (folder / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        run_folder.read(folder)
