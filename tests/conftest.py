import importlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import sandslam

pytest_plugins = ["training_data"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A background job or nohup ignores these, and so would the processes that the tests send them to.
for number in {signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)}:
    signal.signal(number, signal.default_int_handler)

# numba's cache does not notice an edit to a helper in another file, so tests always compile afresh.
KERNEL_CACHE = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = KERNEL_CACHE.name
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of a hundred commands would compile the source again
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, where torch's threads would only wait for each other


def pytest_unconfigure():
    KERNEL_CACHE.cleanup()


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("SANDSLAM_TEST_DATA")):
        pytest.skip("SANDSLAM_TEST_DATA is not set")
    return Path(folder, "data").absolute()


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """40 rendered frames, some 35 m, in KITTI's odometry layout. Not to be changed."""
    from sandslam.synthetic import write_sequence

    folder = tmp_path_factory.mktemp("rendered") / "drive"
    write_sequence(folder, frames=40, seed=1)
    return folder


@pytest.fixture(scope="session")
def frames(drive):
    return list(sandslam.open_sequence(drive))


@pytest.fixture(scope="session")
def true_poses(drive):
    return sandslam.read_trajectory(drive / "poses.txt").poses


@pytest.fixture
def scratch_drive(drive, tmp_path):
    """A copy that a test may damage."""
    return Path(shutil.copytree(drive, tmp_path / "my drive [é]"))


@pytest.fixture(scope="session")
def compiled():
    """Fills the kernel cache, so that other processes neither compile nor say so."""
    from sandslam.synthetic import CAMERA

    sandslam.Slam(CAMERA)
    importlib.import_module("sandslam.io.png")


@pytest.fixture
def cli(tmp_path, compiled):
    """Runs the real command in a process of its own, outside the checkout."""

    def run(*arguments, path=Path(__file__).parent):
        command = [sys.executable, "-m", "sandslam", *map(str, arguments)]
        env = os.environ | {"PYTHONPATH": str(path)}
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env, timeout=100)

    return run
