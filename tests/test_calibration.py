"""Calibration files, and rectification."""

import re

import cv2
import numpy as np
import pytest
from helpers import generators
from hypothesis import given
from recordings import raw_rig

import sandslam
from sandslam import InputError, load_calibration
from sandslam.checking import findings
from sandslam.geometry import se3
from sandslam.geometry.rectification import Rectifier

RIG = raw_rig()
SIZE, LENSES = RIG.size, (RIG.left, RIG.right)
ZED = """[LEFT_CAM_VGA]\nfx=350\nfy=350\ncx=340\ncy=190\nk1=-0.17\nk2=0.02
[RIGHT_CAM_VGA]\nfx=351\nfy=351\ncx=338\ncy=193
k1=-0.17\nk2=0.02\n[STEREO]\nBaseline=120\nTY=0.5\nCV_VGA=0.02\nRX_VGA=-0.003\n"""


def listed(values):
    return str(np.ravel(values).tolist())


def pinhole(lens):
    return lens.matrix[[0, 1, 0, 1], [0, 1, 2, 2]]


def stereo_rectified():
    lenses = (part for lens in LENSES for part in (lens.matrix, lens.distortion))
    return cv2.stereoRectify(
        *lenses, SIZE, RIG.right_from_left[:3, :3].copy(), RIG.right_from_left[:3, 3:].copy(), alpha=0
    )[:4]


def storage(suffix, values):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in values.items():
        file.write(name, value)
    return file.releaseAndGetString()


def texts_of(kind):
    """The one rig, as each tool would write it."""
    first, second, *projections = stereo_rectified()
    sides = list(zip(LENSES, (first, second), projections, strict=True))
    if kind.startswith("opencv"):
        lenses = {
            f"{name}{n}": value
            for n, lens in enumerate(LENSES, 1)
            for name, value in (("M", lens.matrix), ("D", lens.distortion[None]))
        }
        motion = {"R": RIG.right_from_left[:3, :3].copy(), "T": RIG.right_from_left[:3, 3:].copy()}
        return (
            [storage(".xml", lenses | motion)]
            if kind == "opencv-xml"
            else [storage(".yml", motion), storage(".yml", lenses)]
        )
    if kind == "ros":
        return [
            f"image_width: {SIZE[0]}\nimage_height: {SIZE[1]}\ndistortion_model: plumb_bob\n"
            f"camera_matrix:\n  data: {listed(lens.matrix)}\n"
            f"distortion_coefficients:\n  data: {listed(lens.distortion)}\n"
            f"rectification_matrix:\n  data: {listed(rotation)}\nprojection_matrix:\n  data: {listed(projection)}\n"
            for lens, rotation, projection in sides[::-1]
        ]
    if kind == "euroc":
        return [
            f"%YAML:1.0\nT_BS:\n  data: {listed(pose)}\nresolution: {list(SIZE)}\n"
            f"intrinsics: {listed(pinhole(lens))}\n"
            f"distortion_model: radial-tangential\ndistortion_coefficients: {listed(lens.distortion[:4])}\n"
            for lens, pose in zip(LENSES, (np.eye(4), se3.invert(RIG.right_from_left)), strict=True)
        ]
    if kind == "kalibr":
        cameras = (
            f"cam{n}:\n  intrinsics: {listed(pinhole(lens))}\n  distortion_model: radtan\n"
            f"  distortion_coeffs: {listed(lens.distortion[:4])}\n  resolution: {list(SIZE)}\n"
            for n, lens in enumerate(LENSES)
        )
        return ["".join(cameras) + f"  T_cn_cnm1: {RIG.right_from_left.tolist()}\n"]
    if kind == "orbslam2":
        parts = (
            f"{side}.{name}: !!opencv-matrix\n   data:{listed(value)}\n"
            for side, (lens, *rest) in zip(("LEFT", "RIGHT"), sides, strict=True)
            for name, value in zip("KDRP", (lens.matrix, lens.distortion, *rest), strict=True)
        )
        return ["%YAML:1.0\nCamera.fx: 1.0\n" + "".join(parts)]
    names = ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2")
    lines = (
        f"Camera{n}.{name}: {value}\n"
        for n, lens in enumerate(LENSES, 1)
        for name, value in zip(names, [*pinhole(lens), *lens.distortion[:4]], strict=True)
    )
    return [
        'Camera.type: "PinHole"\n'
        + "".join(lines)
        + f"Stereo.T_c1_c2:\n  data: {listed(se3.invert(RIG.right_from_left))}"
    ]


def written(folder, texts):
    for number, text in enumerate(texts):
        (folder / f"my file é{number}").write_bytes(text.encode())
    return sorted(folder.iterdir())


@pytest.mark.parametrize("kind", ["opencv-xml", "opencv-yaml", "ros", "euroc", "kalibr", "orbslam2", "orbslam3"])
@pytest.mark.parametrize(
    "resave",
    [lambda text: text, lambda text: "\ufeff\r\n" + text.replace("\n", "  \r\n\r\n").replace(": ", ":\t")],
    ids=["clean", "resaved"],
)
def test_every_format_gives_the_same_rig(tmp_path, kind, resave):
    found, expected = load_calibration(written(tmp_path, map(resave, texts_of(kind))), SIZE), Rectifier(RIG, SIZE)
    assert np.allclose(found.rig.right_from_left, RIG.right_from_left, atol=1e-6)
    assert np.allclose(
        [lens.distortion[:4] for lens in (found.rig.left, found.rig.right)], [lens.distortion[:4] for lens in LENSES]
    )
    assert np.allclose(found.camera.intrinsics, expected.camera.intrinsics)


@pytest.mark.parametrize("fisheye", [False, True])
@given(generators)
def test_rectified_rows_line_up_and_triangulate_to_the_physical_cameras_point(fisheye, rng):
    rig, point = raw_rig(fisheye), rng.uniform([-2, -0.7, 5], [2, 0.7, 20], (1, 3))
    rows, columns = np.indices(rig.size[::-1])
    spots = (
        lens.project(each)[0]
        for lens, each in ((rig.left, point), (rig.right, se3.transform(rig.right_from_left, point)))
    )
    raw = (np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4).astype(np.float32) for x, y in spots)
    rectifier = Rectifier(rig, rig.size)
    left, right = (
        np.array([np.sum(image * each) for each in (columns, rows)]) / image.sum() for image in rectifier.rectify(*raw)
    )
    seen = rectifier.camera.project(se3.transform(se3.invert(rectifier.camera.rig_from_left), point))[0]
    assert np.allclose([*left, *right], [seen[0], seen[1], seen[0] - seen[2], seen[1]], atol=0.06)


def test_numbers_alone_describe_rectified_images():
    for calib in ("f=380, cx=319.5 cy=109.5,baseline=0.5", sandslam.StereoCamera(380, 380, 319.5, 109.5, 0.5)):
        rectifier = load_calibration(calib, (640, 240))
        assert (rectifier.is_needed, rectifier.camera.intrinsics) == (False, (380, 380, 319.5, 109.5, 190))


def test_images_that_were_rectified_by_the_file_take_its_projection(tmp_path):
    rectifier = load_calibration(written(tmp_path, texts_of("ros")), SIZE, rectified=True)
    assert (rectifier.is_needed, rectifier.camera.fx) == (False, stereo_rectified()[2][0, 0])
    assert np.allclose(rectifier.camera.rig_from_left, Rectifier(RIG, SIZE).camera.rig_from_left)


def test_a_zed_file_is_in_millimetres_and_goes_by_the_image_size(tmp_path):
    rig = load_calibration(files := written(tmp_path, [ZED]), (672, 376)).rig
    assert np.allclose(rig.right_from_left[:3, 3], [-0.12, 0.0005, 0.0])
    assert np.allclose(cv2.Rodrigues(rig.right_from_left[:3, :3])[0].ravel(), [-0.003, 0.02, 0.0])
    assert load_calibration(files, (672, 376), "mm").camera.baseline_m == pytest.approx(0.12, abs=1e-5)
    with pytest.raises(InputError, match="is for images of 672x376, but these are 1280x720"):
        load_calibration(files, (1280, 720))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (texts_of("ros")[:1], "one camera's camera_info"),
        (texts_of("euroc")[::-1], "swapped"),
        (texts_of("opencv-yaml")[:1], "name both the intrinsics and the extrinsics"),
        ([texts_of("kalibr")[0].replace("radtan", "fov")], "lens model 'fov'"),
        ([texts_of("kalibr")[0].replace("[560, 280]", "[1120, 560]")], "another image size: 1120x560"),
        ([texts_of("orbslam3")[0].replace("400.0", "400,0")], "Camera1.fx is not numbers, with a point"),
        ([texts_of("orbslam3")[0].replace("400.0", ".nan")], "NaN"),
        ([texts_of("orbslam3")[0].replace("data: [0.9", "data: [0.5")], "not a rotation"),
        ([texts_of("opencv-xml")[0][:200]], "not valid XML"),
        (["f: 400\ncx: 280\ncy: 140\nbaseline: 120"], r"120 looks like millimetres.*--calib-unit m\|cm\|mm"),
        (["f: 400\ncx: 187\ncy: 93\nbaseline: 0.1"], "another image size"),
        (["f: 400\ncx: 280\ncy: 140\nbaseline: 0.1\nk1: 0.2"], "but not k1"),
        (["title: holiday"], "is not a stereo calibration"),
        (["a: " + "[" * 100 + "]" * 100], "past the limit"),
        (["a: &a [1]\nb: [" + "*a, " * 99 + "]"], "past the limit"),
        (["<a>" * 99 + "</a>" * 99], "past the limit"),
        (['<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'], "DOCTYPE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_calibration_is_named_with_its_cause(tmp_path, texts, cause):
    with pytest.raises(InputError, match=f"my file é0.*{cause}"):
        load_calibration(written(tmp_path, texts), SIZE)


@given(generators)
def test_a_damaged_file_loads_or_gets_a_message(tmp_path_factory, rng):
    texts = texts_of(rng.choice(["opencv-xml", "opencv-yaml", "ros", "euroc", "kalibr", "orbslam2", "orbslam3"]))
    words = re.split(r"([\s,\[\]<>]+)", texts[0])
    words[rng.integers(len(words))] = rng.choice(["", "0", "-1", "x", "[", "{a: 1}", "1e99", "null", "\n"])
    try:
        camera = load_calibration(
            written(tmp_path_factory.mktemp("damaged"), ["".join(words), *texts[1:]]), SIZE
        ).camera
    except InputError as error:
        assert "my file" in str(error)  # noqa: PT017 - either outcome is right
    else:
        assert np.isfinite(camera.intrinsics).all()


@pytest.mark.parametrize(
    ("name", "size", "unit", "baseline_m"),
    [
        ("kalibr/tum-vi-fisheye.yaml", (512, 512), None, 0.1011),
        ("orbslam3/TUM-VI.yaml", (512, 512), None, 0.1011),
        ("orbslam3/RealSense_D435i.yaml", (640, 480), None, 0.04996),
        ("orbslam2/KITTI04-12.yaml", (1226, 370), None, 0.53715),
        ("opencv-yaml", (640, 480), "mm", 0.10028),
        ("opencv-xml", (640, 480), "mm", 0.06488),
        ("ros", (632, 400), None, 0.08116),
        ("zed", (2208, 1242), None, 0.12),
        ("zed/SN1267.conf", (672, 376), None, 0.12),
    ],
)
def test_real_users_files_load(real_data, name, size, unit, baseline_m):
    rectifier = load_calibration(real_data / "calibrations" / name, size, unit)
    assert rectifier.camera.baseline_m == pytest.approx(baseline_m, abs=2e-5)
    assert 0.89 < rectifier.camera.fx / rectifier.rig.left.matrix[0, 0] < 1.15


@pytest.mark.parametrize(
    "name", [None, "ros-euroc", "kalibr/camchain-imucam-euroc.yaml", "orbslam2/EuRoC.yaml", "orbslam3/EuRoC.yaml"]
)
def test_eurocs_rig_from_any_of_its_files_lines_up_real_images(real_data, name):
    sequence = sandslam.open_sequence(real_data / "euroc-revisits", name and real_data / "calibrations" / name)
    assert sequence.camera.baseline_m == pytest.approx(0.110078, abs=1e-5)
    assert np.median([finding.matches.row_error_px for finding in findings(sequence, sequence.shots[::10])]) < 0.25
