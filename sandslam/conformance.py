"""A check that the authors of frontends call from their own tests."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from sandslam import synthetic
from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.features import Features, Frontend, extract_checked
from sandslam.geometry import se3
from sandslam.results import Status
from sandslam.slam import Slam

FRAMES = 12
WORST_ERROR_M = 0.1
ROUNDING = 0.02
"""As a share of the descriptors' size: a batch may run other kernels, in reduced precision."""


def check_frontend(frontend: str | Frontend) -> None:
    """Raise AssertionError, naming every fault, unless a frontend keeps the protocol and tracks a rendered drive.

    It takes a name, a class or an object, and needs no data.
    """
    town, poses = synthetic.Town(), synthetic.lap(FRAMES)
    pairs = [town.stereo_pair(pose, frame) for frame, pose in enumerate(poses)]
    try:
        slam = Slam(synthetic.CAMERA, frontend, threads=1)
        images = [left for left, _ in pairs[:4]]
        faults = [*_odd_image_faults(slam.frontend, images[0]), *_promise_faults(slam.frontend, images)]
        statuses = [slam.track(*pair, 0.1 * frame).status for frame, pair in enumerate(pairs)]
    except InputError as error:
        raise AssertionError(str(error)) from error
    error_m = np.linalg.norm((slam.trajectory() - se3.invert(poses[0]) @ poses)[:, :3, 3], axis=1).max()
    if (lost := statuses.count(Status.LOST)) or error_m > WORST_ERROR_M:
        faults.append(f"on a rendered drive it loses {lost} of {FRAMES} frames and is off by {error_m:.2f} m")
    if faults:
        raise AssertionError(f"frontend {type(slam.frontend).__name__} does not conform:\n- " + "\n- ".join(faults))


def _odd_image_faults(frontend: Frontend, image: Array) -> Iterator[str]:
    odd = {"a black image": np.zeros_like(image), "a 131x97 image": image[100:197, :131].copy()}
    if getattr(frontend, "colour", False):
        odd["a colour image"] = np.dstack([image] * 3)
    for kind, each in odd.items():
        try:
            extract_checked(frontend, [each])
        except InputError as error:
            yield f"on {kind}, {error}"


def _promise_faults(frontend: Frontend, images: list[Array]) -> Iterator[str]:
    copies = [image.copy() for image in images]
    first = [extract_checked(frontend, [image], batched=False)[0] for image in copies]
    if not np.array_equal(copies, images):
        yield "it changes the image that it is given"

    def differs(again: Callable[[], list[Features]]) -> bool:
        return not all(map(_alike, first, again()))

    if differs(lambda: extract_checked(frontend, [image.copy() for image in images[::-1]], batched=False)[::-1]):
        yield "it gives other features for the same image, so runs would not repeat"
        return
    if hasattr(frontend, "extract_batch") and differs(partial(extract_checked, frontend, images)):
        yield "extract_batch disagrees with extract"
    if hasattr(frontend, "describe") and differs(
        lambda: [Features(first[0].xy, frontend.describe(images[0], first[0].xy))]
    ):
        yield "describe disagrees with extract"
    if getattr(frontend, "thread_safe", False):
        with ThreadPoolExecutor(len(images)) as pool:
            if differs(lambda: list(pool.map(lambda image: extract_checked(frontend, [image.copy()])[0], images))):
                yield "it says that it is thread_safe, but gives other features on several threads"


def _alike(one: Features, other: Features) -> bool:
    if not np.array_equal(one.xy, other.xy) or np.shape(one.descriptors) != np.shape(other.descriptors):
        return False
    gap = np.linalg.norm(one.descriptors.astype(np.float64) - other.descriptors)
    return bool(gap <= ROUNDING * np.linalg.norm(one.descriptors))
