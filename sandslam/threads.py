"""Working ahead on other threads, in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from sandslam.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8
"""By default. More would only wait for the tracker."""
QUEUED_PER_THREAD = 4


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(wanted: int | None) -> int:
    if wanted is None:
        return min(core_count(), MOST_THREADS)
    if wanted < 1:
        raise InputError(f"threads must be at least 1, not {wanted}")
    return wanted


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result, None, None]:
    """Like `map`, with a bounded number of results made early. An exception is raised in its item's turn."""
    if threads == 1:
        yield from map(work, items)
        return
    pool, queued = ThreadPoolExecutor(threads, "sandslam-ahead"), deque[Future[Result]]()
    try:
        for item in items:
            queued.append(pool.submit(work, item))
            if len(queued) > QUEUED_PER_THREAD * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
