"""Pictures of a run's frames, gathered on the way for its report."""

from collections.abc import Callable
from typing import Generic, TypeVar

import cv2

from sandslam.arrays import Image
from sandslam.results import Sighting

THUMBNAILS, THUMBNAIL_WIDTH_PX = 160, 300
SAMPLES = 6

Item = TypeVar("Item")


class Spread(Generic[Item]):
    """Items at even steps through a run of unknown length: over half of `most`, and no more than that."""

    def __init__(self, most: int) -> None:
        self.items: dict[int, Item] = {}
        self._most, self._step = most, 1

    def offer(self, index: int, make: Callable[[], Item]) -> None:
        if index % self._step == 0:
            self.items[index] = make()
        if len(self.items) > self._most:
            self._step *= 2
            self.items = {kept: item for kept, item in self.items.items() if kept % self._step == 0}


class Album:
    def __init__(self) -> None:
        self.thumbnails = Spread[Image](THUMBNAILS)
        self.samples = Spread[tuple[Image, Sighting]](SAMPLES)

    def offer(self, index: int, image: Image, sighting: Callable[[], Sighting]) -> None:
        self.thumbnails.offer(index, lambda: _thumbnail(image))
        if index:  # the first frame has no matches
            self.samples.offer(index, lambda: (image, sighting()))


def _thumbnail(image: Image) -> Image:
    height, width = image.shape
    return cv2.resize(image, (THUMBNAIL_WIDTH_PX, max(THUMBNAIL_WIDTH_PX * height // width, 1)))
