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
from sandslam.io.sequence import Sequence, parse_slice
from sandslam.io.trajectory import Trajectory
from sandslam.results import Run, Status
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
    if not result.results:
        assert result.failure is not None
        raise result.failure
    problem = result.failure or _nothing_tracked(result)

    true_poses = None
    try:
        result, true_poses = _scored(result, sequence)
    except (Exception, KeyboardInterrupt) as error:  # whatever is wrong with the ground truth, the poses are kept
        problem = problem or error
    if out is not None:
        from sandslam.eval.plots import top_view_png

        run_folder.write(Path(out), result, top_view_png({"sandslam": result.poses}, true_poses), overwrite)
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
