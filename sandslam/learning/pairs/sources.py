"""From the DATA arguments of `train` and `score` to pairs."""

from collections.abc import Iterable
from pathlib import Path

from sandslam.errors import InputError
from sandslam.io.opening import open_sequence
from sandslam.io.sequence import parse_slice
from sandslam.learning.pairs.pair import Source
from sandslam.learning.pairs.scenes import holds_scenes, scene_sources
from sandslam.learning.pairs.sequences import sequence_sources


def find_sources(data: Iterable[str | Path], gaps: tuple[int, ...]) -> list[Source]:
    """Each item is a folder of scenes or a sequence, and may end in @A:B[:STEP] to choose its scenes or frames."""
    sources: list[Source] = []
    for item in map(str, data):
        name, at, bounds = item.rpartition("@")
        path, bounds = (Path(name), bounds) if at and not Path(item).exists() else (Path(item), ":")
        chosen = parse_slice(bounds)
        root = next((folder for folder in (path, path / "training") if holds_scenes(folder)), None)
        found = list(
            scene_sources(root, chosen) if root else sequence_sources(open_sequence(path, frames=bounds), gaps)
        )
        if not found:
            raise InputError(f"{item}: selects no images")
        sources += found
    return sources
