"""The networks, their files and the frontends made of them."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import generators, worst_error_m
from hypothesis import given, settings

import sandslam
from sandslam import InputError
from sandslam.frontends.orb import Orb
from sandslam.frontends.sand.files import NETWORKS, load_network, shipped_weights
from sandslam.frontends.sand.frontend import SandGL
from sandslam.frontends.sand.inference import for_inference
from sandslam.learning.sampling import between_pixels
from sandslam.learning.weights import save_weights


@pytest.fixture(scope="module")
def authors_checkpoint(real_data, tmp_path_factory):
    """A file in the authors' format, with the weights that expected.npz was made from."""
    tensors = {}
    for i, (name, shape) in enumerate(json.loads((real_data / "sand-checkpoint/layout.json").read_text()).items()):
        u = np.random.RandomState(i).uniform(-1, 1, shape)
        if len(shape) == 4:
            value = u * np.sqrt(1.5 / np.prod(shape[1:]))
        else:
            value = 1 + 0.2 * u if name.endswith(("weight", "running_var")) else 0.1 * u
        if not name.endswith("num_batches_tracked"):
            tensors[f"branch.{name}"] = torch.tensor(value, dtype=torch.float32)
    path = tmp_path_factory.mktemp("authors") / "ckpt_GL.pt"
    torch.save({"model": tensors}, path, _use_new_zipfile_serialization=False)
    return path


def test_the_papers_network_reproduces_its_authors_output(real_data, authors_checkpoint):
    expected = np.load(real_data / "sand-checkpoint/expected.npz")
    image, xy = expected["image"], expected["xy"]
    frontend = SandGL(weights=authors_checkpoint, device="cpu", precision="float32")
    with torch.no_grad():
        unfolded = load_network(authors_checkpoint)(torch.from_numpy(image)[None])[0].numpy()
    for described in (
        unfolded[xy[:, 1], xy[:, 0]],
        frontend.dense(image)[xy[:, 1], xy[:, 0]],
        frontend.describe(image, xy),
    ):
        assert np.abs(described - expected["features"]).max() < 1e-4


@pytest.mark.parametrize(("name", "dims"), [("paper", 3), ("paper", 10), ("small", 6)])
def test_the_network_and_its_dimension_are_read_from_the_file(tmp_path, frames, name, dims):
    torch.save({"model": NETWORKS[name](dims).state_dict()}, tmp_path / "mine.pt")
    frontend = SandGL(keypoints=50, weights=tmp_path / "mine.pt", precision="float32")
    assert frontend.extract(frames[0].left[:153, :160]).descriptors.shape == (50, dims)


@settings(max_examples=15)
@given(generators)
def test_all_three_ways_to_a_descriptor_agree_up_to_the_edges(rng):
    network, (height, width) = load_network(shipped_weights("gl")), rng.integers(1, 90, 2)
    images = torch.from_numpy(rng.integers(0, 256, (2, height, width, 1), np.uint8))
    xy = torch.from_numpy(np.vstack([rng.integers(0, [width, height], (30, 2)), [[0, 0], [width - 1, height - 1]]]))
    image = torch.arange(32) % 2
    with torch.no_grad():
        dense = network(images)[image, xy[:, 1], xy[:, 0]]
        assert torch.allclose(network.at_few(images, image, xy.float()), dense, atol=1e-4)
        assert torch.allclose(network.at_many(images, image, xy.float()), dense, atol=1e-4)


@given(generators)
def test_bilinear_sampling_agrees_with_torchs(rng):
    maps, grid = torch.from_numpy(rng.normal(size=(1, 3, 5, 7))), torch.from_numpy(rng.uniform(-1, 1, (1, 1, 20, 2)))
    expected = torch.nn.functional.grid_sample(maps, grid, align_corners=True)[0, :, 0].T
    x, y = ((grid[0, 0] + 1) * torch.tensor([3, 2])).unbind(1)
    assert torch.allclose(between_pixels(maps, torch.tensor(0), x, y), expected)


@pytest.mark.parametrize("variant", ["g", "l", "gl"])
def test_shipped_frontends_track_at_orbs_corners(drive, frames, true_poses, variant):
    assert shipped_weights(variant).stat().st_size <= 2_000_000
    features = sandslam.Slam(sandslam.open_sequence(drive).camera, f"sand-{variant}").frontend.extract(frames[0].left)
    assert np.array_equal(features.xy, Orb().extract(frames[0].left).xy)
    assert features.descriptors.shape == (len(features.xy), 32)
    run = sandslam.run(drive, frontend=f"sand-{variant}", frames=":20")
    assert run.count(sandslam.Status.LOST) == 0
    assert worst_error_m(run.poses, true_poses[:20]) < 0.03


@pytest.mark.parametrize("frontend", ["orb", "sand-gl"])
def test_the_paper_preset_tracks_by_descriptors_alone(drive, true_poses, monkeypatch, frontend):
    monkeypatch.delattr("sandslam.tracking.patches.align")
    run = sandslam.run(drive, frontend=frontend, config="paper", frames=":20")
    assert run.count(sandslam.Status.LOST) == 0
    assert worst_error_m(run.poses, true_poses[:20]) < 0.25


def test_sand_gives_the_same_poses_for_any_threads_and_in_the_loop(drive, frames):
    slam = sandslam.Slam(sandslam.open_sequence(drive).camera, "sand-gl", config={"device": "cpu"})
    for frame in frames[:10]:
        slam.track(frame.left, frame.right, frame.timestamp)
    threads_before = torch.get_num_threads()
    for threads in (1, 3):
        run = sandslam.run(drive, frontend="sand-gl", frames=":10", threads=threads, device="cpu")
        assert np.array_equal(run.poses, slam.trajectory())
    assert torch.get_num_threads() == threads_before


def test_grey_colour_and_batches_give_the_same_descriptors(frames):
    frontend, images = (
        SandGL(precision="float32", device="cpu"),
        [frames[0].left, np.zeros_like(frames[0].left), frames[5].left],
    )
    for image, batched in zip(images, frontend.extract_batch(images), strict=True):
        assert np.allclose(frontend.extract(np.dstack([image] * 3)).descriptors, batched.descriptors, atol=1e-4)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_matches_hold_in_reduced_precision(frames, precision):
    exact, rounded = (
        SandGL(400, precision=each).extract(frames[0].left).descriptors for each in ("float32", precision)
    )
    assert np.array_equal(np.linalg.norm(rounded[:, None] - exact[None], axis=2).argmin(axis=1), np.arange(400))


@pytest.mark.parametrize(("offset", "expected"), [(0.0, torch.bfloat16), (3000.0, torch.float32)])
def test_weights_whose_matches_would_not_hold_keep_full_precision(monkeypatch, offset, expected):
    monkeypatch.setattr("sandslam.frontends.sand.inference.fastest_precision", lambda device: torch.bfloat16)
    network = load_network(shipped_weights("gl"))
    network.half_skip.bias.data += offset
    assert for_inference(network, torch.device("cpu"), "auto", trusted=False).head.weight.dtype == expected


class Hostile:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


def small(**changes):
    tensors = safetensors.torch.load_file(shipped_weights("gl")) | changes
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_bytes(b""), "corrupt"),
        (lambda path: path.write_text("<html>Sign in to download</html>"), "neither safetensors nor"),
        (lambda path: path.write_bytes(shipped_weights("gl").read_bytes()[:-9]), "cut short"),
        (lambda path: torch.save({"model": Hostile(path.with_name("ran"))}, path), "plain tensors"),
        (lambda path: torch.save([1, 2], path), "other than a network's weights"),
        (lambda path: torch.save(torch.nn.Linear(2, 2).state_dict(), path), "not those of a SAND network"),
        (lambda path: torch.save(small(**{"half_skip.bias": None}), path), "lacks the weight half_skip.bias"),
        (lambda path: torch.save(small(**{"half_skip.bias": torch.ones(3)}), path), r"has the shape \[3\]"),
        (lambda path: torch.save(small(extra=torch.ones(3)), path), "has the weight extra"),
        (lambda path: torch.save(small(**{"half_skip.bias": torch.full([48], torch.nan)}), path), "NaN"),
        (lambda path: save_weights(path, NETWORKS["small"](4), {"format_version": "2"}), "newer sandslam"),
    ],
)
def test_a_wrong_weights_file_is_named_with_its_cause(tmp_path, write, cause):
    write(tmp_path / "weights.pt")
    with pytest.raises(InputError, match=f"weights.pt: .*{cause}"):
        SandGL(weights=tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()


def test_an_image_too_small_for_the_pooling_is_explained(tmp_path, frames):
    save_weights(tmp_path / "paper.safetensors", NETWORKS["paper"](3), {})
    with pytest.raises(InputError, match=r"640x152 is too small for the pooling.*153 pixels"):
        SandGL(weights=tmp_path / "paper.safetensors", precision="float32").extract(frames[0].left[:152])


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_an_absent_gpu_ends_with_one_line(cli, drive):
    done = cli("run", drive, "--out", "out", "--frontend", "sand-gl", "--device", "cuda")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "device cuda is not available" in done.stderr


def test_features_writes_the_dense_map_or_its_picture(cli, drive, frames, tmp_path):
    assert cli("features", drive / "image_0/000000.png", "--out", "map.npy").returncode == 0
    dense, features = np.load(tmp_path / "map.npy"), SandGL().extract(frames[0].left)
    assert (dense.shape, dense.dtype) == ((240, 640, 32), np.float32)
    assert np.allclose(dense[tuple(features.xy.astype(int).T[::-1])], features.descriptors, atol=0.02)
    assert "--overwrite" in cli("features", drive / "image_0/000000.png", "--out", "map.npy").stderr

    cv2.imwrite(str(tmp_path / "photo.jpg"), frames[0].left[:100, :150])
    assert cli("features", "photo.jpg", "--frontend", "orb", "--out", "map.png").returncode == 0
    picture = cv2.imread(str(tmp_path / "map.png"))
    assert picture.shape == (100, 150, 3)
    assert np.abs(np.corrcoef(picture.reshape(-1, 3).T) - np.eye(3)).max() < 0.1

    (tmp_path / "photo.jpg").write_bytes((tmp_path / "photo.jpg").read_bytes()[:2000])
    assert "photo.jpg: corrupt" in cli("features", "photo.jpg", "--frontend", "orb", "--out", "cut.png").stderr
