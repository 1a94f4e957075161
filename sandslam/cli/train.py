"""sandslam train"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from sandslam.cli.options import Data, Device, Overwrite, Seed


def sand(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The weights to write, as safetensors.")],
    mining: Annotated[str, Option(help="G, L, I, GL, GIL, or radii and margins such as 0-inf,5-40:0.3.")] = "GL",
    hard_negatives: Annotated[int, Option(metavar="N", help="How many of the 10 are hard; 0 as in the paper.")] = 8,
    dims: Annotated[int, Option(metavar="N", help="The descriptor's length.")] = 32,
    network: Annotated[Literal["small", "paper"], Option(help="Which network.")] = "small",
    start_from: Annotated[Path | None, Option(metavar="FILE", help="Fine-tune these weights.")] = None,
    labelled_only: Annotated[bool, Option("--labelled-only", help="Only pairs with ground truth.")] = False,
    steps: Annotated[int, Option(metavar="N", help="How many batches to train on.")] = 8000,
    batch: Annotated[int, Option(metavar="N", help="Image pairs in each.")] = 4,
    crop: Annotated[tuple[int, int], Option(metavar="W H", help="The size that they are cut to.")] = (321, 193),
    rate: Annotated[float, Option(metavar="X", help="The highest learning rate.")] = 0.004,
    validate_every: Annotated[int, Option(metavar="N", help="Steps between validations and checkpoints.")] = 1000,
    seed: Seed = 0,
    device: Device = None,
    resume: Annotated[bool, Option("--resume", help="Go on from FILE.checkpoint.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train SAND descriptors, with the paper's pixel-wise contrastive loss."""
    from sandslam.cli.display import print_rows, training_report
    from sandslam.frontends.sand.training import train_sand
    from sandslam.learning.loop import Schedule

    with training_report() as report:
        train_sand(
            data,
            out,
            Schedule(steps, rate, seed, validate_every),
            mining=mining,
            hard_negatives=hard_negatives,
            dims=dims,
            network=network,
            start_from=start_from,
            labelled_only=labelled_only,
            crop=crop,
            batch=batch,
            device=device or "auto",
            resume=resume,
            overwrite=overwrite,
            report=report,
        )
    print_rows([("weights", str(out))])
