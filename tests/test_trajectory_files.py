import numpy as np
import pytest
from evo.tools import file_interface
from helpers import generators, random_poses
from hypothesis import given
from hypothesis import strategies as st

from sandslam import InputError, read_trajectory
from sandslam.io.trajectory import kitti_text, tum_text

IDENTITY = "1 0 0 0 0 1 0 0 0 0 1 0\n"
TURNED = np.array([[0.28, -0.96, 0, 1], [0.96, 0.28, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]])  # x y z w = 0 0 0.6 0.8


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(text):
        file = tmp_path_factory.getbasetemp() / "poses.txt"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    return save


@given(generators)
def test_what_is_written_reads_back_here_and_in_evo(saved, rng):
    poses, stamps = random_poses(rng, 6, shift_m=100.0), 1.4e9 + np.cumsum(rng.uniform(0.01, 1, 6))
    file = saved(kitti_text(poses))
    assert np.allclose(read_trajectory(file).poses, poses)
    assert np.allclose(file_interface.read_kitti_poses_file(file).poses_se3, poses)
    file = saved(tum_text(poses, stamps))
    assert np.allclose(read_trajectory(file).poses, poses)
    assert np.abs(read_trajectory(file).timestamps - stamps).max() < 1e-6
    assert np.allclose(file_interface.read_tum_trajectory_file(file).poses_se3, poses)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1403636584.5 1 2 3 0 0 0.6 0.8", 1403636584.5),
        ("time,x,y,z,qx,qy,qz,qw\n2.5,1,2,3,0,0,0.6,0.8", 2.5),
        ("# time x y z qw qx qy qz\n2.5 1 2 3 0.8 0 0 0.6", 2.5),
        ("1403636584500000000.000000 1 2 3 0 0 0.6 0.8", 1403636584.5),
        ("1403636584500000000,1,2,3,0.8,0,0,0.6", 1403636584.5),
        ("#timestamp [ns],p_RS_R_x [m],y,z,q_RS_w [],q_RS_x [],y,z\n2500000000,1,2,3,0.8,0,0,0.6", 2.5),
        ("1403636584500000000,1,2,3,0.8,0,0,0.6" + ",0" * 9, 1403636584.5),
    ],
)
def test_tum_and_euroc_are_told_apart(saved, text, seconds):
    trajectory = read_trajectory(saved(text))
    assert np.allclose(trajectory.poses, TURNED)
    assert trajectory.timestamps == pytest.approx([seconds], abs=1e-6)


def test_a_leading_frame_index_is_kept(saved):
    assert list(read_trajectory(saved(f"2 {IDENTITY}5.0 {IDENTITY}")).frame_numbers) == [2, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("1 2 3\n", "has 3 numbers a row"),
        (IDENTITY + IDENTITY[:-4], "line 2: 10 numbers, where the rows above have 12"),
        (IDENTITY + "\n" + IDENTITY.replace("1", "nan"), "line 3: holds NaN"),
        ("x" + IDENTITY + IDENTITY, "line 1: 'x1' is not a number"),
        (IDENTITY + IDENTITY.replace("1", "2"), "line 2: .* not a rotation"),
        ("-" + IDENTITY, "not a rotation"),
        ("0 " * 12, "not a rotation"),
        (IDENTITY[:-2] + "1e200", "past the limit"),
        (f"0.5 {IDENTITY}", "not a whole number"),
        (f"1 {IDENTITY}1 {IDENTITY}", "line 2: the frame index is repeated"),
        ("1 0 0 0 0 0 0 0", "unit length"),
        (IDENTITY.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"poses.txt.*{cause}"):
        read_trajectory(saved(text))


@given(st.lists(st.tuples(st.integers(0, 70), st.text('0123456789.,;-e#"\n\t n', max_size=3)), max_size=4))
def test_a_mangled_file_gives_rigid_poses_or_a_message(saved, edits):
    text = IDENTITY * 3
    for at, typed in edits:
        text = text[:at] + typed + text[at + 1 :]
    try:
        outcome = np.allclose(np.linalg.det(read_trajectory(saved(text)).poses), 1.0)
    except InputError as error:
        outcome = "poses.txt" in str(error) and "\n" not in str(error)
    assert outcome
