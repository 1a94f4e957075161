"""The keyframes' signatures, and the recogniser that searches them."""

import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.loops.protocols import PlaceRecogniser
from sandslam.tracking.frame import PreparedFrame


class Places:
    def __init__(self, recogniser: PlaceRecogniser, signatures: list[Array]) -> None:
        self.signatures = signatures
        """One for each keyframe."""
        self._recogniser, self._known = recogniser, 0

    def describe(self, frame: PreparedFrame) -> Array:
        return np.asarray(self._recogniser.describe(frame.left, frame.descriptors[np.argsort(frame.rank)]))

    def like(self, signature: Array, among: int) -> list[int]:
        """The keyframes that look like a view. At least the first `among` are searched."""
        while self._known < among:
            self._recogniser.add(self.signatures[self._known])
            self._known += 1
        found = list(self._recogniser.query(signature)) if self._known else []
        if not all(isinstance(each, int | np.integer) and 0 <= each < self._known for each in found):
            name = type(self._recogniser).__name__
            raise InputError(
                f"place recogniser {name} returned {found!r:.60}, but knows keyframes 0 to {self._known - 1}"
            )
        return [int(each) for each in found]
