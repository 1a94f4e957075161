"""A wrong set-up is named before it can give a wrong trajectory."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from recordings import raw_pairs, raw_rig, write_folders

import sandslam
from sandslam import InputError
from sandslam.checking import require_sound
from sandslam.geometry import se3
from sandslam.geometry.rectification import Rectifier
from sandslam.synthetic import lap

RIG = raw_rig()
TYPED = "f=400,cx=280,cy=140,baseline=0.4"


@pytest.fixture(scope="module")
def raw():
    return list(raw_pairs(RIG, lap(4)))


def rectified(left, right):
    return Rectifier(RIG, RIG.size).rectify(left, right)


@pytest.mark.parametrize(
    ("spoil", "rig", "cause"),
    [
        (lambda left, right: (right, left), RIG, "left and right are swapped"),
        (lambda left, right: rectified(left, right)[::-1], None, "left and right are swapped"),
        (lambda left, right: (left, left), RIG, "the same image"),
        (lambda left, right: (left, cv2.imdecode(cv2.imencode(".jpg", left)[1], 0)), None, "the same image"),
        (lambda *pair: pair, None, "do not line up.*unrectified"),
        (
            lambda *pair: pair,
            replace(RIG, right_from_left=se3.exp(np.array([-0.4, 0, 0, 0.03, 0, 0]))),
            "wrong calibration",
        ),
        (rectified, RIG, "pass --rectified"),
    ],
)
def test_each_fault_is_named(raw, tmp_path, spoil, rig, cause):
    write_folders(tmp_path, [spoil(*pair) for pair in raw])
    sequence = sandslam.open_sequence(tmp_path, TYPED)
    with pytest.raises(InputError, match=cause):
        require_sound(replace(sequence, rectifier=Rectifier(rig, rig.size)) if rig else sequence)


def test_a_black_start_and_one_bad_pair_are_no_fault(raw, tmp_path):
    pairs = [rectified(*pair) for pair in raw]
    write_folders(tmp_path, [(0 * raw[0][0],) * 2, pairs[0][::-1], *pairs])
    assert sandslam.run(tmp_path, calib=TYPED).count(sandslam.Status.LOST) == 2


def test_the_command_describes_an_input_draws_it_and_run_refuses_a_wrong_one(cli, drive, tmp_path):
    done = cli("check", drive)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(text in done.stdout for text in ("40, 640x240", "baseline 0.5000 m", "Nothing is wrong"))
    picture = cv2.imread(str(tmp_path / "sandslam-check.png")).astype(int)
    assert picture.shape == (240, 1280, 3)
    assert np.count_nonzero(picture[..., 1] - picture[..., 2] > 150) > 1000

    swapped = [drive, "--left", "image_1", "--right", "image_0"]
    for done in (cli("check", *swapped), cli("run", *swapped, "--out", "out")):
        assert (done.returncode, done.stderr.endswith("left and right are swapped\n")) == (1, True)
    assert not list(tmp_path.glob("out/*"))
