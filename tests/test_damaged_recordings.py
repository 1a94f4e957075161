"""A damaged video or bag never passes for a whole one, and never gives a frame another's time or truth."""

import numpy as np
import pytest
from helpers import generators
from hypothesis import given, settings
from recordings import write_bag, write_video

from sandslam import InputError, StereoCamera, open_sequence
from sandslam.io.trajectory import kitti_text, tum_text

COUNT = 20
CAMERA = StereoCamera(60.0, 60.0, 32.0, 24.0, 0.5)
POSES = np.tile(np.eye(4), (COUNT, 1, 1))
NAMES = ("drive.avi", "drive.mkv", "drive.bag", "sqlite", "mcap")


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """By name: the path to open, the file that holds the images, and its sound bytes."""
    home, found = tmp_path_factory.mktemp("damaged"), {}
    pairs = np.random.default_rng(0).integers(0, 256, (COUNT, 2, 48, 64), np.uint8)
    for path in (home / name for name in NAMES):
        if path.suffix in (".avi", ".mkv"):
            write_video(path, map(np.hstack, pairs))
        else:
            write_bag(path, pairs, CAMERA)
        file = max(path.iterdir(), key=lambda file: file.stat().st_size) if path.is_dir() else path
        found[path.name] = path, file, file.read_bytes()
    return found


def with_hole(recording, start, end):
    """Zeros between two shares of its length, as a failing card leaves them."""
    path, file, data = recording
    first, last = int(start * len(data)), int(end * len(data))
    file.write_bytes(data[:first] + bytes(last - first) + data[last:])
    return path


@pytest.mark.parametrize("name", NAMES)
def test_the_recordings_are_sound_before_they_are_damaged(recordings, name):
    sequence = open_sequence(with_hole(recordings[name], 0, 0), CAMERA)
    assert ([frame.number for frame in sequence], sequence.recording.left_out) == (list(range(COUNT)), [])


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=15)
@given(generators)
def test_a_hole_costs_no_frame_unless_that_is_told(recordings, name, rng):
    path = with_hole(recordings[name], start := rng.uniform(0.0, 0.6), start + rng.uniform(0.0, 0.1))
    try:
        sequence = open_sequence(path, CAMERA)
        is_sound_or_told = len(list(sequence)) == COUNT or sequence.recording.left_out
    except InputError as error:
        is_sound_or_told = str(path) in str(error)
    assert is_sound_or_told


def test_an_avi_that_has_lost_frames_is_refused_since_its_times_close_the_gap(recordings):
    with pytest.raises(InputError, match="corrupt or cut short after 18 of its 20 frames"):
        list(open_sequence(with_hole(recordings["drive.avi"], 0.4, 0.5), CAMERA))


def test_an_mcap_file_is_held_to_its_count(recordings):
    """Where the hole ends decides whether rosbags notices it."""
    causes = []
    for end in np.linspace(0.45, 0.6, 20):
        with pytest.raises(InputError, match="is corrupt") as raised:
            list(open_sequence(with_hole(recordings["mcap"], 0.4, end), CAMERA))
        causes.append(str(raised.value))
    assert any("of its 40 images" in cause for cause in causes)


@pytest.mark.parametrize("frames", [":", ":14"])
def test_rows_of_truth_are_not_laid_across_a_gap(recordings, tmp_path, frames):
    video, truth = with_hole(recordings["drive.mkv"], 0.3, 0.4), tmp_path / "poses.txt"
    sequence = open_sequence(video, CAMERA, truth, frames)
    assert np.diff(sequence.timestamps).max() > 0.19
    truth.write_text(kitti_text(POSES))
    with pytest.raises(InputError, match=r"has 20 rows, but .*drive\.mkv gives 1\d frames and has gaps"):
        sequence.truth()

    held = len(list(open_sequence(video, CAMERA)))
    truth.write_text(kitti_text(POSES[:held]))
    assert len(sequence.truth()) == held
    truth.write_text(tum_text(POSES, np.arange(COUNT) / 10))
    assert len(sequence.truth()) == COUNT
