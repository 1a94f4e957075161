"""sandslam demo"""

from pathlib import Path
from typing import Annotated

import typer

from sandslam.cli.options import Overwrite
from sandslam.cli.run import run_and_report


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path("sandslam-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Render a short stereo loop, run on it and score it. Nothing is downloaded."""
    from sandslam.io import run_folder

    run_folder.claim(out, overwrite)
    sequence = out / "rendered-loop"
    from sandslam import synthetic

    typer.echo(f"Rendering {synthetic.DEMO_FRAMES} stereo frames into {sequence}", err=True)
    synthetic.write_sequence(sequence)
    run_and_report(sequence, out, overwrite=overwrite)
