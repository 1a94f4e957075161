"""What each tool's calibration means. A reader returns None for documents that are not its own."""

from dataclasses import replace

import cv2
import numpy as np

from sandslam.arrays import Array, Matrix
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.geometry.rectification import Lens, Rig, Size
from sandslam.io.calibration.document import Document

FISHEYE_MODELS = ("equidistant", "equi", "fisheye", "kannalabrandt8", "kannala_brandt")
PINHOLE_MODELS = ("radtan", "radial-tangential", "plumb_bob", "rational_polynomial", "pinhole", "none", "")
RADIAL_TANGENTIAL = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
FISHEYE = ("k1", "k2", "k3", "k4")
CENTRE_AND_FOCAL = ("fx", "fy", "cx", "cy")
ZED_SECTIONS = {
    (2208, 1242): "2K",
    (1920, 1080): "FHD",
    (1920, 1200): "FHD1200",
    (1280, 720): "HD",
    (960, 600): "SVGA",
    (672, 376): "VGA",
}
OPENCV_MATRICES, OPENCV_DISTORTIONS = ("M", "K", "CM", "cameraMatrix", "mtx"), ("D", "distCoeffs", "dist")
OPENCV_SIDES = (("{}1", "{}L", "{}Left", "left{}"), ("{}2", "{}R", "{}Right", "right{}"))


def ros(documents: list[Document]) -> Rig | None:
    """Two camera_info files. The right camera is the one whose projection is shifted."""
    if "projection_matrix" not in documents[0]:
        return None
    sides = sorted(
        _both(documents, "camera_info"), key=lambda side: side.matrix("projection_matrix", 3, 4)[0, 3] != 0.0
    )
    lenses = [
        _lens(side.matrix("camera_matrix", 3, 3), side.matrix("distortion_coefficients"), side.text("distortion_model"))
        for side in sides
    ]
    rotations = [side.matrix("rectification_matrix", 3, 3) for side in sides]
    projections = [side.matrix("projection_matrix", 3, 4) for side in sides]
    if not projections[1][0, 3]:
        raise InputError("neither projection matrix holds a baseline: calibrate the two cameras as a stereo pair")
    return Rig.from_rectification(
        lenses, rotations, projections, _same_size([side.size("image_width", "image_height") for side in sides])
    )


def euroc(documents: list[Document]) -> Rig | None:
    """cam0's sensor.yaml, then cam1's."""
    if "T_BS" not in documents[0]:
        return None
    sides = _both(documents, "sensor.yaml")
    body_from_left, body_from_right = (side.matrix("T_BS", 4, 4) for side in sides)
    left, right = (_kalibr_lens(side, "distortion_coefficients") for side in sides)
    size = _same_size([side.size("resolution") for side in sides])
    return Rig(left, right, se3.invert(body_from_right) @ body_from_left, size, body_from_left)


def kalibr(documents: list[Document]) -> Rig | None:
    if "cam0" not in (chain := _merged(documents)):
        return None
    first, second = chain.section("cam0"), chain.section("cam1")
    body_from_left, body_from_right = (_imu_from_camera(side) for side in (first, second))
    if "T_cn_cnm1" in second or body_from_left is None or body_from_right is None:
        right_from_left = second.matrix("T_cn_cnm1", 4, 4)
    else:
        right_from_left = se3.invert(body_from_right) @ body_from_left
    left, right = (_kalibr_lens(side, "distortion_coeffs") for side in (first, second))
    return Rig(
        left, right, right_from_left, _same_size([side.size("resolution") for side in (first, second)]), body_from_left
    )


def orbslam3(documents: list[Document]) -> Rig | None:
    if "Camera1.fx" not in (file := _merged(documents)):
        return None
    size, model = file.size("Camera.width", "Camera.height"), file.text("Camera.type")
    body_from_left = file.matrix("IMU.T_b_c1", 4, 4) if "IMU.T_b_c1" in file else None
    if model == "rectified":
        lens = _named_lens(file, "Camera1.", ())
        return replace(Rig.parallel(lens, lens, file.number("Stereo.b"), size), body_from_left=body_from_left)
    left, right = (
        _named_lens(file, f"Camera{n}.", FISHEYE if _is_fisheye(model) else RADIAL_TANGENTIAL) for n in (1, 2)
    )
    return Rig(left, right, se3.invert(file.matrix("Stereo.T_c1_c2", 4, 4)), size, body_from_left)


def orbslam2(documents: list[Document]) -> Rig | None:
    """Also ORB-SLAM3's older files, which have the same form."""
    if "Camera.fx" not in (file := _merged(documents)):
        return None
    size, sides = file.size("Camera.width", "Camera.height"), ("LEFT", "RIGHT")
    if "LEFT.K" in file:
        lenses = [Lens(file.matrix(f"{side}.K", 3, 3), file.matrix(f"{side}.D")) for side in sides]
        rotations, projections = (
            [file.matrix(f"{side}.{name}", 3, n) for side in sides] for name, n in (("R", 3), ("P", 4))
        )
        rig = Rig.from_rectification(lenses, rotations, projections, file.size("LEFT.width", "LEFT.height") or size)
    elif _is_fisheye(file.text("Camera.type")):
        left, right = (_named_lens(file, prefix, FISHEYE) for prefix in ("Camera.", "Camera2."))
        rig = Rig(left, right, se3.invert(np.vstack([file.matrix("Tlr", 3, 4), [0.0, 0.0, 0.0, 1.0]])), size)
    else:
        lens = _named_lens(file, "Camera.", RADIAL_TANGENTIAL)
        rig = Rig.parallel(lens, lens, file.number("Camera.bf") / lens.matrix[0, 0], size)
    return replace(rig, body_from_left=file.matrix("Tbc", 4, 4)) if "Tbc" in file else rig


def opencv(documents: list[Document]) -> Rig | None:
    """What `stereoCalibrate` gives, under the names of OpenCV's sample or other usual ones."""
    file = _merged(documents)
    names = [
        file.first(*(form.format(name) for name in choices for form in side))
        for side in OPENCV_SIDES
        for choices in (OPENCV_MATRICES, OPENCV_DISTORTIONS)
    ]
    if not (all(names[:2]) or ("R" in file and "T" in file)):
        return None
    found = [name for name in names if name]
    if len(found) < 4 or "R" not in file or "T" not in file:
        raise InputError("needs M1, D1, M2, D2, R and T: name both the intrinsics and the extrinsics file")
    model = file.text("distortion_model")
    if not model and file.matrix(found[1]).size == 4:
        raise InputError(
            "four coefficients may be a fisheye's or k1 k2 p1 p2: add distortion_model, as equidistant or radtan"
        )
    lenses = [_lens(file.matrix(found[n], 3, 3), file.matrix(found[n + 1]), model) for n in (0, 2)]
    rotation = cv2.Rodrigues(file.matrix("R"))[0] if file.matrix("R").size == 3 else file.matrix("R", 3, 3)
    size = (
        file.size("imageSize")
        or file.size("size")
        or file.size("image_width", "image_height")
        or file.size("width", "height")
    )
    rig = Rig(lenses[0], lenses[1], se3.compose(rotation, file.matrix("T", 3)), size)
    if not all(name in file for name in ("R1", "R2", "P1", "P2")):
        return rig
    rotations, projections = (
        [file.matrix(f"{name}{side}", 3, n) for side in (1, 2)] for name, n in (("R", 3), ("P", 4))
    )
    return replace(rig, rectified=Rig.from_rectification(lenses, rotations, projections, size).rectified)


def bare(documents: list[Document]) -> Rig | None:
    """The focal length, centre and baseline of images that are rectified already."""
    if not (focal := (file := _merged(documents)).first("fx", "f", "focal")):
        return None
    if unknown := set(file.values) - {"f", "focal", "baseline", "width", "height", *CENTRE_AND_FOCAL}:
        raise InputError(f"takes f (or fx and fy), cx, cy, baseline, width and height, but not {min(unknown)}")
    lens = Lens.of(file.number(focal), file.number("fy", file.number(focal)), file.number("cx"), file.number("cy"))
    return Rig.parallel(lens, lens, file.number("baseline"), file.size("width", "height"))


def zed(file: Document, size: Size | None) -> Rig:
    """In millimetres, with sections for each image size."""
    mode = ZED_SECTIONS.get(size or (0, 0))
    if mode is None or f"LEFT_CAM_{mode}" not in file:
        known = ", ".join(
            f"{width}x{height}" for (width, height), name in ZED_SECTIONS.items() if f"LEFT_CAM_{name}" in file
        )
        given = f"these are {size[0]}x{size[1]}" if size else "no image size is given"
        raise InputError(f"is for images of {known}, but {given}")
    lenses, stereo = [], file.section("STEREO")
    for side in ("LEFT", "RIGHT"):
        section = file.section(f"{side}_CAM_{mode}")
        if f"{side}_DISTO" in file:  # the rational model, which newer cameras add
            section = Document(section.values | file.section(f"{side}_DISTO").values)
        lenses.append(
            _named_lens(section, "", FISHEYE if "k4" in section and "p1" not in section else RADIAL_TANGENTIAL)
        )
    turn = np.array([stereo.number(f"{name}_{mode}", stereo.number(name, 0.0)) for name in ("RX", "CV", "RZ")])
    shift = [
        -stereo.number("Baseline"),
        *(stereo.number(f"{name}_{mode}", stereo.number(name, 0.0)) for name in ("TY", "TZ")),
    ]
    return Rig(lenses[0], lenses[1], se3.compose(cv2.Rodrigues(turn)[0], np.array(shift)), size).in_metres(1e-3)


def _merged(documents: list[Document]) -> Document:
    merged = documents[0].values | documents[-1].values
    if differing := [name for name, value in documents[0].values.items() if str(merged[name]) != str(value)]:
        raise InputError(f"both files give {differing[0]}, differently")
    return Document(merged)


def _both(documents: list[Document], kind: str) -> list[Document]:
    if len(documents) != 2:
        raise InputError(f"is one camera's {kind}: name the left one's and the right one's")
    return documents


def _same_size(sizes: list[Size | None]) -> Size | None:
    if sizes[0] != sizes[1]:
        raise InputError("the two cameras' images differ in size, which sandslam does not take")
    return sizes[0]


def _is_fisheye(model: str) -> bool:
    if model not in FISHEYE_MODELS + PINHOLE_MODELS:
        raise InputError(f"the lens model {model[:40]!r} is not radial-tangential, rational or equidistant")
    return model in FISHEYE_MODELS


def _lens(matrix: Matrix, distortion: Array, model: str) -> Lens:
    fisheye = _is_fisheye(model)
    if len(distortion) == 0 or (fisheye and not distortion[4:].any()):
        distortion = np.pad(distortion, (0, 4))[:4]
    return Lens(matrix, distortion, fisheye)


def _named_lens(file: Document, prefix: str, coefficients: tuple[str, ...]) -> Lens:
    fx, fy, cx, cy = (file.number(prefix + name) for name in CENTRE_AND_FOCAL)
    distortion = np.array([file.number(prefix + name, 0.0) for name in coefficients]) if coefficients else None
    return Lens.of(fx, fy, cx, cy, distortion, coefficients == FISHEYE)


def _kalibr_lens(camera: Document, coefficients: str) -> Lens:
    if (model := camera.text("camera_model", "pinhole")) != "pinhole":
        raise InputError(f"the camera model {model[:40]!r} is not pinhole: calibrate as pinhole-radtan or pinhole-equi")
    return _lens(
        Lens.of(*camera.matrix("intrinsics", 4)).matrix, camera.matrix(coefficients), camera.text("distortion_model")
    )


def _imu_from_camera(camera: Document) -> Matrix | None:
    if "T_imu_cam" in camera:
        return camera.matrix("T_imu_cam", 4, 4)
    return se3.invert(camera.matrix("T_cam_imu", 4, 4)) if "T_cam_imu" in camera else None
