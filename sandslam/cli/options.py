"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"] | None, Option(help="Where a network runs; by default a GPU.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="For a SAND frontend: your weights, or its authors'.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="For all that is random.")]
Json = Annotated[bool, Option("--json", help="Print every score as JSON.")]
Data = Annotated[
    list[str],
    Argument(help="Folders of stereo or flow scenes, or stereo sequences. Add @A:B to choose scenes or frames."),
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting; may be repeated.")
]
Frames = Annotated[str | None, Option(metavar="A:B[:STEP]", help="Run on a slice of the frames.")]
Align = Annotated[Literal["none", "origin", "se3", "sim3"], Option(help="How an estimate is moved onto the truth.")]
TruthFrames = Annotated[str, Option(metavar="A:B[:STEP]", help="The rows of the truth that an estimate covers.")]
MaxTimeDifference = Annotated[float, Option(metavar="SECONDS", help="For matching by time.")]


def listed(text: str) -> list[str]:
    """a, b,c -> [a, b, c]"""
    return [name.strip() for name in text.split(",") if name.strip()]
