"""The whole job: open a sequence, track it, score it, and write the results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from sandslam import plugins
from sandslam.arrays import Matrices
from sandslam.errors import InputError
from sandslam.features import Frontend
from sandslam.geometry import se3
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.io import run_folder
from sandslam.io.config import Config, load_settings
from sandslam.io.kitti import open_sequence
from sandslam.io.sequence import Sequence
from sandslam.io.trajectory import Trajectory
from sandslam.results import Run, Status
from sandslam.signals import deferred_stop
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
    device: str | None = None,
    weights: str | Path | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Run:
    """Do what `sandslam run` does. With no `out`, nothing is written.

    If the run stops part-way, the poses so far are written, marked incomplete, and the cause is raised.
    """
    files = {"input.calib": calib, "input.truth": truth, "frontend_options.weights": weights}
    named = {key: str(Path(file).absolute()) for key, file in files.items() if file}
    named |= {key: value for key, value in {"input.frames": frames, "device": device}.items() if value}
    named |= plugins.names(frontend=frontend, backend=backend)
    settings = load_settings(load_settings(config, overrides), named)
    sequence = open_sequence(path, settings.input.calib, settings.input.truth, settings.input.frames)
    if settings.input.truth:
        sequence.truth()  # a mistyped name should not wait for the end of the run
    threads = thread_count(threads)
    if out is not None:
        run_folder.claim(Path(out), overwrite)

    # These load the kernels. Bad input is reported first, without waiting for them.
    from sandslam.pipeline import track_sequence
    from sandslam.slam import Slam

    slam = Slam(sequence.camera, frontend, backend, config=settings, threads=threads)
    with deferred_stop() as stop:
        return _finished(track_sequence(slam, sequence, threads, progress, stop), sequence, out, overwrite)


def _finished(result: Run, sequence: Sequence, out: str | Path | None, overwrite: bool) -> Run:
    """Score, draw and write. Whatever goes wrong with the first two, the poses are kept."""
    if not result.results:
        assert result.failure is not None
        raise result.failure
    problem, true_poses, picture = result.failure or _nothing_tracked(result), None, None
    try:
        result, true_poses = _scored(result, sequence)
    except Exception as error:
        problem = problem or error
    if out is not None:
        try:
            from sandslam.eval.plots import top_view_png

            picture = top_view_png({"sandslam": result.poses}, true_poses)
        finally:
            run_folder.write(Path(out), result, picture, overwrite)
        if result.failure:
            result.failure.add_note(f"The first {len(result.poses)} poses are in {out}, marked incomplete.")
        elif problem:
            problem.add_note(f"The poses are in {out}.")
    if problem:
        raise problem
    return result


def _nothing_tracked(result: Run) -> InputError | None:
    if any(each.inliers for each in result.results) or result.count(Status.LOST) == 0:
        return None
    return InputError(f"{result.source}: no frame could be tracked: are these rectified left and right images?")


def _scored(result: Run, sequence: Sequence) -> tuple[Run, Matrices | None]:
    """The run with its scores, and the true poses of its frames, moved to start where it does."""
    if len(result.poses) < 2 or (truth := sequence.truth()) is None:
        return result, None
    from sandslam.eval import association, evaluate

    estimate = Trajectory(result.poses, result.timestamps, result.frame_numbers, "the run")
    ours, theirs = association.associate(estimate, truth)
    return replace(result, metrics=evaluate(estimate, truth)), ours[0] @ se3.invert(theirs[0]) @ theirs
