"""Running a comparison's jobs, here or on a Ray cluster."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from sandslam.errors import InputError, cause_of, one_line
from sandslam.io.config import to_yaml
from sandslam.settings import Settings
from sandslam.threads import core_count, thread_count

CONNECT_S = 10.0


@dataclass(frozen=True)
class Job:
    path: Path
    settings: Settings


@dataclass(frozen=True)
class Outcome:
    files: dict[str, bytes] = field(default_factory=dict)
    """The run's folder. It travels back, so the machines of a cluster need to share only the inputs."""
    failure: str | None = None


def execute(job: Job, threads: int) -> Outcome:
    """In a process of its own, so that a crash costs no other run, and its memory is its own."""
    with tempfile.TemporaryDirectory(prefix="sandslam-") as scratch:
        config, out = Path(scratch, "config.yaml"), Path(scratch, "run")
        config.write_text(to_yaml(job.settings), "utf-8")
        options = [f"--config={config}", f"--out={out}", f"--threads={threads}"]
        command = [sys.executable, "-P", "-m", "sandslam", "run", str(job.path), *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        files = {file.name: file.read_bytes() for file in out.glob("*") if file.is_file()}
    if done.returncode == 0 and files:
        return Outcome(files)
    last_words = done.stderr.strip().rpartition("\n")[2].removeprefix("error: ").replace(str(out), "its folder")
    crashed = done.returncode != 1 or not last_words
    return Outcome(files, f"its process ended with status {done.returncode}" if crashed else last_words)


def on_this_machine(jobs: list[Job], at_once: int) -> Iterator[tuple[int, Outcome]]:
    """Each job's index and outcome, as they finish."""
    pool, threads = ThreadPoolExecutor(at_once), min(max(core_count() // at_once, 1), thread_count(None))
    try:
        indices = {pool.submit(execute, job, threads): index for index, job in enumerate(jobs)}
        for future in as_completed(indices):
            yield indices.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_cluster(jobs: list[Job], address: str) -> Iterator[tuple[int, Outcome]]:
    """The same, on one core each. A job whose settings ask for CUDA also gets a GPU."""
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs Ray: install sandslam with its extra, as in pip install ".[cluster]"') from None
    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                _knock(address)
                ray.init(address, log_to_driver=False, logging_level="error")
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                cause = cause_of(error) if isinstance(error, OSError) else one_line(error)
                raise InputError(f"no Ray cluster answers at {address}: {cause}") from error
            stack.callback(ray.shutdown)
        wants_gpu = [job.settings.device == "cuda" and "GPU" in ray.cluster_resources() for job in jobs]
        task = ray.remote(execute)
        indices = {task.options(num_gpus=int(wants_gpu[n])).remote(job, 1): n for n, job in enumerate(jobs)}
        while indices:
            [finished], _ = ray.wait(list(indices))
            try:
                outcome = ray.get(finished)
            except ray.exceptions.RayError as error:
                outcome = Outcome(failure=f"Ray: {str(error).strip().splitlines()[-1]}")
            yield indices.pop(finished), outcome


def _knock(address: str) -> None:
    """Ray itself keeps trying a dead address for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if host and port.isdecimal():
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_S).close()
