"""What is written reads back as it was. Trajectories have a file of their own."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors
import torch
from helpers import generators, random_poses
from hypothesis import given, settings, strategies

import sandslam
from sandslam import Status
from sandslam.geometry import se3
from sandslam.io import run_folder
from sandslam.io.config import load_settings, to_yaml
from sandslam.io.map_file import Maker, read_map, write_map
from sandslam.io.ply import ply_bytes, read_ply
from sandslam.learning.weights import read_weights, save_weights
from sandslam.loops.saved import from_arrays, to_arrays
from sandslam.results import PointCloud
from sandslam.synthetic import CAMERA


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("round-trips")


@pytest.fixture(scope="module")
def run(drive, home):
    return sandslam.run(drive, frames=":8", save_map=home / "map")


@given(generators, strategies.booleans())
def test_clouds(home, rng, with_classes):
    count = rng.integers(0, 50)
    positions, colours = rng.normal(0, 1e3, (count, 3)).astype(np.float32), rng.integers(0, 256, (count, 3), np.uint8)
    written = positions, colours, rng.integers(0, 256, count, np.uint8) if with_classes else None
    (home / "cloud").write_bytes(ply_bytes(*written))
    assert all(map(np.array_equal, read_ply(home / "cloud"), written))


@given(strategies.text(min_size=1), strategies.floats(1e-300, 1e300), strategies.integers(0, 2**32 - 1))
def test_settings(home, text, number, seed):
    chosen = {"frontend_options": {"name": text}, "input.left": text, "tracking.outlier_sigmas": number, "seed": seed}
    (home / "settings.yaml").write_bytes(to_yaml(load_settings(chosen)).encode())
    assert load_settings(home / "settings.yaml") == load_settings(chosen)


@settings(max_examples=10)
@given(generators)
def test_run_folders(home, run, rng):
    times = rng.uniform(0, 2e9) + np.cumsum(rng.uniform(0.001, 1, 8))
    statuses = [list(Status)[index] for index in rng.integers(len(Status), size=8)]
    results = [replace(each, timestamp=t, status=s) for each, t, s in zip(run.results, times, statuses, strict=True)]
    numbers, cloud = np.cumsum(rng.integers(1, 10**6, 8)), PointCloud(rng.normal(size=(5, 3)), np.arange(5))
    written = replace(run, poses=random_poses(rng, 8), results=results, frame_numbers=numbers, cloud=cloud)
    run_folder.write(home / "run", written, {}, overwrite=True)
    stored = run_folder.read(home / "run")
    assert (stored.statuses, stored.trajectory.frame_numbers.tolist()) == (statuses, numbers.tolist())
    assert np.abs(stored.trajectory.poses - written.poses).max() < 1e-7
    assert np.abs(stored.trajectory.timestamps - times).max() < 1e-6
    assert np.abs(stored.cloud.positions - cloud.positions).max() < 1e-6


@settings(max_examples=5)
@given(generators)
def test_maps_for_any_rig(home, run, rng):
    maker = Maker("orb", "Orb", "", "forest", "DescriptorForest", CAMERA.fx)
    arrays, rig_from_left = read_map(home / "map", maker), se3.rigid(random_poses(rng, 1)[0])
    write_map(home / "copy", to_arrays(from_arrays(arrays, rig_from_left), rig_from_left), maker)
    again = read_map(home / "copy", maker)
    assert len(arrays["keyframe.segment"]) == run.keyframes
    assert np.allclose(again.pop("keyframe.world_from_left"), arrays.pop("keyframe.world_from_left"))
    assert again.keys() == arrays.keys()
    assert all(np.array_equal(again[name], arrays[name]) for name in arrays)


@settings(max_examples=10)
@given(generators)
def test_weights(home, rng):
    model = torch.nn.Conv2d(*rng.integers(1, 6, 3).tolist()).to(memory_format=torch.channels_last)
    save_weights(home / "weights", model, {"data": "é\n"})
    assert all(tensor.equal(model.state_dict()[name]) for name, tensor in read_weights(home / "weights").items())


def test_equal_weights_are_equal_files(home):
    model, description = torch.nn.Linear(2, 2), dict.fromkeys("abcdefgh", 'é\n"\x7f\u2028')
    for name in ("first", "second"):
        save_weights(home / name, model, description)
    assert (home / "first").read_bytes() == (home / "second").read_bytes()
    with safetensors.safe_open(home / "first", "pt") as file:
        assert file.metadata() == description | {"format_version": "1"}


@settings(max_examples=20)
@given(generators)
def test_old_pytorch_files_are_read_whole_or_not_at_all(home, rng):
    flat = torch.from_numpy(rng.normal(size=24))
    saved = {"view": flat[3:15].view(3, 4).T, "count": torch.tensor(7), "own": torch.nn.Parameter(flat.float())}
    torch.save({"model": saved}, home / "old", _use_new_zipfile_serialization=False)
    assert all(read_weights(home / "old")[name].equal(tensor) for name, tensor in saved.items())
    data = (home / "old").read_bytes()
    (home / "old").write_bytes(data[: rng.integers(len(data))])
    with pytest.raises(sandslam.InputError, match="corrupt"):
        read_weights(home / "old")


def test_an_old_pytorch_file_can_name_no_function(home):
    torch.save({"model": print}, home / "code", _use_new_zipfile_serialization=False)
    with pytest.raises(sandslam.InputError, match="plain tensors"):
        read_weights(home / "code")
