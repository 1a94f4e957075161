"""The whole job: open a sequence, track it, score it, and write the results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from sandslam import plugins
from sandslam.errors import InputError
from sandslam.features import Frontend
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.io import run_folder
from sandslam.io.config import Config, load_settings
from sandslam.io.kitti import open_sequence
from sandslam.io.sequence import Sequence, parse_slice
from sandslam.io.trajectory import Trajectory
from sandslam.results import Run
from sandslam.threads import thread_count


def run(
    path: str | Path,
    out: str | Path | None = None,
    *,
    frontend: str | Frontend | None = None,
    backend: str | BundleAdjuster | None = None,
    config: Config = None,
    overrides: Mapping[str, object] | None = None,
    frames: str | None = None,
    calib: str | Path | None = None,
    truth: str | Path | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Run:
    """Do what `sandslam run` does. With no `out`, nothing is written.

    If the run stops part-way, the poses so far are written, marked incomplete, and the cause is raised.
    """
    files = {name: Path(file).absolute() for name, file in (("calib", calib), ("truth", truth)) if file}
    named = {"input": files | ({"frames": frames} if frames else {})} | plugins.names(
        frontend=frontend, backend=backend
    )
    settings = load_settings(load_settings(config, overrides), named)
    whole = open_sequence(path, settings.input.calib, settings.input.truth)
    sequence = whole[parse_slice(settings.input.frames)]
    if len(sequence) == 0:
        raise InputError(f"{whole.path}: frames {settings.input.frames} selects none of its {len(whole)} frames")
    if settings.input.truth:
        sequence.truth()  # a mistyped name should not wait for the end of the run
    threads = thread_count(threads)
    if out is not None:
        run_folder.claim(Path(out), overwrite)

    # These load the kernels. Bad input is reported first, without waiting for them.
    from sandslam.pipeline import track_sequence
    from sandslam.slam import Slam

    slam = Slam(sequence.camera, frontend, backend, config=settings, threads=threads)
    result = track_sequence(slam, sequence, threads, progress)
    picture = None
    try:
        if result.results:
            result, picture = _scored(result, sequence, draw=out is not None)
    except (Exception, KeyboardInterrupt) as error:
        if result.failure is None:
            raise
        result.failure.add_note(f"Scoring failed too: {error}")
    finally:  # whatever is wrong with the ground truth, the poses are kept
        if out is not None and result.results:
            run_folder.write(Path(out), result, picture)
    if result.failure:
        if out is not None and result.results:
            result.failure.add_note(f"The first {len(result.results)} poses are in {out}, marked incomplete.")
        raise result.failure
    return result


def _scored(result: Run, sequence: Sequence, draw: bool) -> tuple[Run, bytes | None]:
    from sandslam.eval import association, metrics

    estimate, truth = Trajectory(result.poses, result.timestamps, result.frame_numbers, "the run"), sequence.truth()
    if truth is not None and len(estimate) > 1:
        result = replace(result, metrics=metrics.evaluate(estimate, truth))
    if not draw:
        return result, None
    from sandslam.eval.plots import top_view_png

    if truth is None or result.metrics is None:
        return result, top_view_png({"sandslam": result.poses})
    matched, true = association.associate(estimate, truth)
    return result, top_view_png({"sandslam": result.poses}, matched[0] @ se3.invert(true[0]) @ true)
