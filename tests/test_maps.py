"""Saving maps, and localising in them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import shifted, worst_error_m

import sandslam
from sandslam import InputError, Slam, Status
from sandslam.geometry import se3
from sandslam.synthetic import CAMERA, Town, lap

FIRST_FORMAT = Path(__file__).parent / "stored" / "map-v1.safetensors"


@pytest.fixture(scope="module")
def saved(drive, tmp_path_factory):
    sandslam.run(drive, frames=":24:2", save_map=(path := tmp_path_factory.mktemp("map") / "even.map"))
    return path


def test_a_frame_alone_is_found_in_the_map_and_one_from_elsewhere_is_not(saved, frames, true_poses):
    for index in (1, 11, 21):
        result = Slam(CAMERA, localize=saved).track(frames[index].left, frames[index].right, 0.0)
        assert result.status is Status.RELOCALISED
        assert worst_error_m(result.pose[None], true_poses[index : index + 1]) < 0.03
    slam, town = Slam(CAMERA, localize=saved), Town(seed=9)
    assert {slam.track(*town.stereo_pair(pose), 0.1 * n).status for n, pose in enumerate(lap(5))} == {Status.LOST}


@pytest.mark.parametrize("loops", [[], ["--no-loops"]])
def test_the_command_gives_poses_in_the_maps_frame_and_leaves_it_unchanged(
    cli, drive, saved, true_poses, tmp_path, loops
):
    before = saved.read_bytes()
    assert cli("run", drive, "--frames", "9:", "--localize", saved, "--out", "out", *loops).returncode == 0
    assert worst_error_m(sandslam.read_trajectory(tmp_path / "out/trajectory.txt").poses, true_poses[9:]) < 0.05
    assert json.loads((tmp_path / "out/run.json").read_text())["relocalisations"] == 1
    assert (
        "never changed"
        in cli("run", drive, "--localize", saved, "--save-map", saved, "--overwrite", "--out", "b").stderr
    )
    assert saved.read_bytes() == before


def test_the_map_holds_a_drifting_camera_in_place(saved, frames, true_poses):
    slam = Slam(replace(CAMERA, baseline_m=1.04 * CAMERA.baseline_m), localize=saved)
    results = [slam.track(frame.left, frame.right, frame.timestamp) for frame in frames[:23]]
    assert worst_error_m(results[-1].odometry_pose[None], true_poses[22:23]) > 0.6
    assert worst_error_m(slam.trajectory(), true_poses[:23]) < 0.4


def test_a_map_can_be_extended_and_read_by_another_rig(drive, saved, frames, true_poses, tmp_path):
    sandslam.run(drive, frames="20:", localize=saved, save_map=tmp_path / "longer.map")
    rig_from_left = shifted(x=-0.3)
    for index in (3, 37):
        slam = Slam(replace(CAMERA, rig_from_left=rig_from_left), localize=tmp_path / "longer.map")
        pose = slam.track(frames[index].left, frames[index].right, 0.0).pose
        assert worst_error_m(pose[None], true_poses[index : index + 1] @ se3.invert(rig_from_left)) < 0.05


def test_a_map_in_the_first_format_still_localises(frames, true_poses):
    pose = Slam(CAMERA, localize=FIRST_FORMAT).track(frames[3].left, frames[3].right, 0.0).pose
    assert worst_error_m(pose[None], true_poses[3:4]) < 0.03


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:50], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data[:-100] + b"?" * 100, "checksum"),
        (
            lambda data: data.replace(b'format_version\\": 1', b'format_version\\": 7'),
            "format 7, from a newer sandslam",
        ),
        (lambda data: safetensors.numpy.save({"weight": np.zeros(3)}), "is not a map"),
    ],
)
def test_a_damaged_map_is_named(tmp_path, spoil, cause):
    (tmp_path / "my.map").write_bytes(spoil(FIRST_FORMAT.read_bytes()))
    with pytest.raises(InputError, match=f"my.map: .*{cause}"):
        Slam(CAMERA, localize=tmp_path / "my.map")


def test_another_frontend_other_weights_and_another_lens_are_named(drive, saved, tmp_path):
    from sandslam.frontends.sand.files import shipped_weights

    with pytest.raises(InputError, match="made with frontend orb, not sift"):
        Slam(CAMERA, "sift", localize=saved)
    with pytest.raises(InputError, match="focal length of 380 px"):
        Slam(replace(CAMERA, fx=800.0), localize=saved)
    sandslam.run(drive, frontend="sand-gl", frames=":3", save_map=(path := tmp_path / "sand.map"))
    with pytest.raises(InputError, match="other weights"):
        sandslam.run(drive, frontend="sand-gl", weights=shipped_weights("l"), localize=path)
    assert sandslam.run(drive, frontend="sand-gl", frames="1:2", localize=path).count(Status.RELOCALISED) == 1


def test_an_earlier_map_goes_only_on_request_and_only_for_a_whole_one(scratch_drive, tmp_path):
    (path := tmp_path / "my.map").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        sandslam.run(scratch_drive, save_map=path)
    (scratch_drive / "image_0" / "000009.png").write_bytes(b"")
    with pytest.raises(InputError, match="corrupt"):
        sandslam.run(scratch_drive, save_map=path, overwrite=True)
    (scratch_drive / "image_0" / "000001.png").write_bytes((scratch_drive / "image_0" / "000039.png").read_bytes())
    with pytest.raises(InputError, match="no frame could be tracked"):
        sandslam.run(scratch_drive, frames=":2", save_map=path, overwrite=True)
    with pytest.raises(InputError, match="no map to save"):
        Slam(CAMERA).save_map(path, overwrite=True)
    assert path.read_text() == "mine"
