"""Short names for files, in legends and tables."""

import os
from collections.abc import Iterable
from pathlib import Path

TELLS_NOTHING = ("trajectory.txt", "trajectory.tum")


def distinct_labels(paths: Iterable[str | Path]) -> list[str]:
    """Each path's last parts: as few as tell it from the others. The same path twice is numbered."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links must stay unresolved
    parts = [path.parts[:-1] if path.name in TELLS_NOTHING else path.parts for path in whole]
    labels: list[str] = []
    for own in parts:
        others = set(parts) - {own}
        depth = next(n for n in range(1, len(own) + 2) if all(other[-n:] != own[-n:] for other in others))
        label = os.fsencode("/".join(own[-depth:])).decode(errors="replace")
        labels.append(f"{label} ({len(labels) + 1})" if label in labels else label)
    return labels
