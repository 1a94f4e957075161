"""Training a SAND network, from data folders to a weights file."""

from collections.abc import Sequence
from pathlib import Path

import torch

from sandslam.errors import InputError
from sandslam.frontends.sand.files import NETWORKS, load_network
from sandslam.frontends.sand.mining import parse_mining
from sandslam.frontends.sand.task import NEGATIVES, SandTask
from sandslam.io.files import claim_file
from sandslam.learning.devices import choose_device
from sandslam.learning.loop import Report, Schedule, Scores, train
from sandslam.learning.pairs.pair import Source
from sandslam.learning.pairs.sources import find_sources
from sandslam.learning.weights import save_weights

GAPS = (1, 2, 3)
"""How many frames apart a sequence's temporal pairs are."""
SMALLEST_CROP_PX = 128
"""In smaller crops, a network leans on their borders and fails on whole images."""
VALIDATE_EVERY_NTH_SCENE = 20
MOST_VALIDATION_PAIRS = 32


def train_sand(
    data: Sequence[str | Path],
    out: str | Path,
    schedule: Schedule,
    *,
    mining: str = "GL",
    hard_negatives: int = 8,
    dims: int = 32,
    network: str = "small",
    start_from: str | Path | None = None,
    labelled_only: bool = False,
    crop: tuple[int, int] = (321, 193),
    batch: int = 4,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    report: Report | None = None,
) -> Scores:
    """Do what `sandslam train sand` does, and return the last validation's scores."""
    out, strategies, where = Path(out), parse_mining(mining), choose_device(device)
    if network not in NETWORKS:
        raise InputError(f"unknown network {network!r}: choose from {', '.join(NETWORKS)}")
    if not len(strategies) <= dims <= 1024:
        raise InputError(f"dims must be from {len(strategies)}, one for each mining strategy, to 1024, not {dims}")
    if not 0 <= hard_negatives <= NEGATIVES:
        raise InputError(f"hard negatives must be from 0 to {NEGATIVES}, not {hard_negatives}")
    if not (SMALLEST_CROP_PX <= min(crop) <= max(crop) <= 4096 and 1 <= batch <= 1024):
        raise InputError(
            f"the crop must be {SMALLEST_CROP_PX} to 4096 pixels each way, and the batch from 1 to 1024 pairs"
        )
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    claim_file(out, overwrite)
    if resume and not checkpoint.exists():
        raise InputError(f"{checkpoint}: no such file, so there is nothing to resume")
    if checkpoint.exists() and not (resume or overwrite):
        raise InputError(f"{checkpoint}: an unfinished training: pass --resume to go on, or --overwrite to start again")

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(schedule.seed)
        model = load_network(Path(start_from)) if start_from else NETWORKS[network](dims)
    if (type(model), model.dims) != (NETWORKS[network], dims):
        raise InputError(f"{start_from}: is not the {network} network with {dims} dimensions: see --network and --dims")
    sources = [source for source in find_sources(data, GAPS) if source.labelled or not labelled_only]
    if not sources:
        raise InputError("the data have no disparity, flow or LiDAR, so --labelled-only leaves nothing to train on")
    training, validation = _split(sources)
    recipe = {
        "model": "sand",
        "network": network,
        "mining": mining,
        "hard_negatives": str(hard_negatives),
        "dims": str(dims),
        "crop": "x".join(map(str, crop)),
        "batch": str(batch),
        "data": ", ".join(Path(item).name for item in data),
        "pairs": str(len(training)),
        "start_from": Path(start_from).name if start_from else "",
    }
    if not resume:
        checkpoint.unlink(missing_ok=True)
    task = SandTask(model, strategies, hard_negatives, training, validation, crop, batch, recipe)
    scores = train(task, schedule, where, checkpoint, report)
    save_weights(out, model, recipe | {"steps": str(schedule.steps), "seed": str(schedule.seed)})
    checkpoint.unlink()
    return scores


def _split(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Whole scenes are held out. One scene alone is all trained on, and nothing is validated."""
    scenes = list(dict.fromkeys(source.scene for source in sources))
    held_out = set(scenes[1:][::-VALIDATE_EVERY_NTH_SCENE])
    validation = [source for source in sources if source.scene in held_out]
    thinned = validation[:: -(-len(validation) // MOST_VALIDATION_PAIRS) or 1]
    return [source for source in sources if source.scene not in held_out], thinned
