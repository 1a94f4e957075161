"""What a place recogniser and a pose graph optimiser are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sandslam.arrays import Array, Image, Mask, Matrices, Pixels, Vector


class PlaceRecogniser(Protocol):
    """Proposes the keyframes that look like a view. Geometry has the last word, so it may be wrong.

    It is called on one thread at a time.
    """

    def describe(self, image: Image, descriptors: Array) -> Array:
        """A view's signature: rows of a fixed width and type, as many as it likes. Saved maps keep these.

        `descriptors` are the frontend's, best first: float32, or bits packed into uint64.
        """

    def add(self, signature: Array) -> None:
        """Remember the next keyframe. They are numbered from 0."""

    def query(self, signature: Array) -> Sequence[int]:
        """The few keyframes that may show the same place, likeliest first."""


@dataclass(frozen=True)
class PoseGraph:
    """K poses, and E measured motions between them."""

    world_from_camera: Matrices
    fixed: Mask
    pairs: Pixels
    """(E, 2) the first and the second pose of each"""
    first_from_second: Matrices
    sigmas_m: Vector
    sigmas_rad: Vector


class PoseGraphOptimiser(Protocol):
    def optimise(self, graph: PoseGraph) -> Matrices:
        """The (K, 4, 4) poses that agree best with the motions."""
