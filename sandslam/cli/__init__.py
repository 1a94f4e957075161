"""The command line. Each command is a thin module that imports what it needs only when it runs."""

import sys
from typing import Annotated

import typer

import sandslam
from sandslam.cli import demo, evaluate, run
from sandslam.errors import InputError, one_line

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("demo")(demo.command)
app.command("run")(run.command)
app.command("eval")(evaluate.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(sandslam.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Stereo visual SLAM: track a sequence, and score trajectories."""


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {one_line(error)}")
