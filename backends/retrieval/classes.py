"""Images in classes: a folder for each, or the places of a sequence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from torch import nn

from sandslam.arrays import Array, Indices, Matrices
from sandslam.errors import InputError
from sandslam.geometry import se3
from sandslam.io.images import images_in, read_image
from sandslam.io.loaders.folders import USUAL_NAMES
from sandslam.io.sequence import parse_slice
from sandslam.learning.data import chosen_inputs, sequence_or
from sandslam.learning.inference import apply
from sandslam.learning.pairs.augment import exposed, jittered
from sandslam.learning.pairs.scenes import CAMERA_FOLDERS
from sandslam.learning.pairs.sequences import poses_of
from sandslam.learning.pictures import as_rgb, grey_views, picture, resized

RADIUS_BASELINES, SAME_HEADING_RAD = 8.0, np.radians(20.0)
EMBEDDED_AT_ONCE = 64
APART = 3.0
"""Places' centres are this many radii apart, so that no two frames of different places show the same."""
MOST_FRAMES_A_PLACE = 24
"""Or a wait at a traffic light would outweigh a street."""
MANY_CLASSES = 50
CACHE_BYTES = 2 * 2**30
ZOOM, SHIFT = 1.15, 0.06


@dataclass(frozen=True)
class Classes:
    readers: list[Callable[[], Array]]
    """Each gives an image at the network's size, grey or RGB."""
    labels: Indices
    are_places: bool
    """Then a mirror image is of another class."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def members(self) -> list[Indices]:
        """The images of each class that has any."""
        order = np.argsort(self.labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.labels[order])) + 1)

    def pictures(self, images: Sequence[int] | Indices) -> Array:
        """(N, H, W, 3) uint8"""
        return np.array([as_rgb(self.readers[image]()) for image in images])

    def embedded(self, model: nn.Module) -> Array:
        """(N, D) for all the images."""
        parts = np.array_split(np.arange(len(self)), -(-len(self) // EMBEDDED_AT_ONCE))
        return np.concatenate([apply(model, self.pictures(part)) for part in parts])

    def views(self, images: Indices, mirrored: Array, rng: np.random.Generator) -> Array:
        """The same, each moved, zoomed, tinted or greyed, and exposed at random."""
        views = []
        for image, is_mirrored in zip(images, mirrored, strict=True):
            plain = self.readers[image]()
            if plain.ndim == 3:
                tinted = (plain * rng.uniform(0.9, 1.1, 3)).clip(0, 255).astype(np.uint8)
                plain = cv2.cvtColor(plain, cv2.COLOR_RGB2GRAY) if rng.random() < 0.2 else tinted
            views.append(as_rgb(exposed(jittered(plain, rng, ZOOM, SHIFT, is_mirrored), rng)))
        return np.array(views)

    def random_triplets(self, count: int, rng: np.random.Generator) -> Indices:
        """(count, 3) an anchor, another image of its class, and one of any other class."""
        usable, triplets = [each for each in self.members if len(each) > 1], []
        for own in rng.integers(len(usable), size=count):
            anchor, positive = rng.choice(usable[own], 2, replace=False)
            while self.labels[negative := rng.integers(len(self))] == self.labels[anchor]:
                pass
            triplets.append((anchor, positive, negative))
        return np.array(triplets)

    @property
    def has_triplets(self) -> bool:
        return 1 < len(self.members) < len(self)

    def split(self) -> tuple["Classes", "Classes"]:
        """For training and for validation, which takes every tenth class or, of a few folders, every tenth image."""
        held_out = np.zeros(len(self), bool)
        by_class = self.are_places or len(self.members) >= MANY_CLASSES
        for members in self.members[9::10] if by_class else [each[9::10] for each in self.members]:
            held_out[members] = True
        training, validation = (
            Classes([self.readers[image] for image in np.flatnonzero(part)], self.labels[part], self.are_places)
            for part in (~held_out, held_out)
        )
        return (
            (training, validation) if training.has_triplets else (self, Classes([], self.labels[:0], self.are_places))
        )


def open_classes(
    data: Sequence[str | Path], size: tuple[int, int], radius_m: float | None = None, both_sides: bool = True
) -> Classes:
    """@A:B chooses each folder's images, or a sequence's frames. Folders of the same name are one class."""
    if radius_m is not None and not 0.0 < radius_m < np.inf:
        raise InputError(f"a place's radius must be positive, not {radius_m}")
    read = lru_cache(CACHE_BYTES // (3 * size[0] * size[1]))(lambda file: picture(read_image(file), size))
    found: list[tuple[Callable[[], Array], str]] = []
    are_places = False
    for number, (path, bounds) in enumerate(chosen_inputs(data)):
        if folders := _class_folders(path):
            chosen = parse_slice(bounds)
            found += [(partial(read, file), each.name) for each in folders for file in images_in(each)[chosen]]
        else:
            found += [
                (image.copy, f"{number}/{place}")
                for image, place in _by_place(path, bounds, size, radius_m, both_sides)
            ]
            are_places = True
    labels = np.unique([name for _, name in found], return_inverse=True)[1]
    classes = Classes([reader for reader, _ in found], labels, are_places)
    if not classes.has_triplets:
        raise InputError(
            f"the data have {len(found)} images in {len(set(labels))} classes or places:"
            " it takes two classes, and two images in one"
        )
    return classes


def _class_folders(path: Path) -> list[Path]:
    """None if it is a sequence: two folders named as cameras are, with a calibration or nothing else beside them."""
    folders = [folder for folder in sorted(path.glob("[!.]*/")) if images_in(folder)] if path.is_dir() else []
    names = {folder.name.lower() for folder in folders}
    has_cameras = any(set(pair) <= names for pair in (*USUAL_NAMES, *CAMERA_FOLDERS))
    return [] if has_cameras and (len(folders) == 2 or any(map(Path.is_file, path.glob("[!.]*")))) else folders


def places_by_pose(poses: Matrices, radius_m: float) -> Indices:
    """Each frame's place; -1 for those between places."""

    def remoteness(centres: list[int], frame: int) -> Array:
        motions = se3.invert(poses[centres]) @ poses[frame]
        apart = np.linalg.norm(motions[:, :3, 3], axis=1) / radius_m, se3.angle_rad(motions) / SAME_HEADING_RAD
        return np.asarray(np.maximum(*apart))

    centres = [0]
    for frame in range(len(poses)):
        if remoteness(centres, frame).min() >= APART:
            centres.append(frame)
    apart = (remoteness(centres, frame) for frame in range(len(poses)))
    return np.array([each.argmin() if each.min() <= 1.0 else -1 for each in apart])


def _by_place(
    path: Path, bounds: str, size: tuple[int, int], radius_m: float | None, both_sides: bool
) -> Iterator[tuple[Array, int]]:
    sequence = sequence_or(path, bounds, "a folder of images for each class")
    places = places_by_pose(poses_of(sequence), radius_m or RADIUS_BASELINES * sequence.camera.baseline_m)
    for place in range(places.max() + 1):
        frames = np.flatnonzero(places == place)
        places[np.delete(frames, np.linspace(0, len(frames) - 1, MOST_FRAMES_A_PLACE).round().astype(int))] = -1
    place_of = {number: place for number, place in zip(sequence.frame_numbers, places, strict=True) if place >= 0}
    for number, sides in grey_views(sequence, place_of, both_sides):
        yield from ((resized(image, size), place_of[number]) for image in sides)
