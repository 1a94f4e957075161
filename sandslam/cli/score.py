"""sandslam score"""

import json
from typing import Annotated

from typer import Option

from sandslam.cli.options import Data, Device, Json, Seed, Weights, listed

COLUMNS = {
    "positives": ("positives", "d"),
    "mean_positive": ("mean +", ".3f"),
    "global_auc": ("global AUC", ".2f"),
    "mean_global_negative": ("mean -", ".3f"),
    "local_auc": ("local AUC", ".2f"),
    "mean_local_negative": ("mean -", ".3f"),
}


def sand(
    data: Data,
    frontend: Annotated[
        str | None, Option(metavar="A,B,...", help="By default orb and the three SANDs; with --weights, orb and those.")
    ] = None,
    weights: Weights = None,
    gap: Annotated[int, Option(min=1, metavar="N", help="How many frames apart a sequence's temporal pairs are.")] = 3,
    seed: Seed = 0,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """The SAND paper's Table 1, for any frontends: global and local AUC, and mean distances."""
    from sandslam.cli.display import print_table, progress_bar
    from sandslam.frontends.sand.scoring import score_frontends

    names = frontend or ("orb,sand-gl" if weights else "orb,sand-g,sand-l,sand-gl")
    with progress_bar("pairs") as progress:
        rows = score_frontends(
            data,
            listed(names),
            weights=weights,
            gap=gap,
            seed=seed,
            device=device or "auto",
            progress=progress,
        )
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        cells = [
            [row["pairs"], row["frontend"], *(format(row[key], spec) for key, (_, spec) in COLUMNS.items())]
            for row in rows
        ]
        print_table(["pairs", "frontend", *(title for title, _ in COLUMNS.values())], cells)
