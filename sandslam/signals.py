"""Stopping on request without losing work."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_S = 10.0
"""Asking again within this time changes nothing. After it, the program must be stuck, and is stopped at once."""


class StopRequest:
    """Set by Ctrl-C, `kill` or a closed terminal."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._since = 0.0

    def __call__(self, number: int, _: object) -> None:
        if self.signal is None:
            self.signal, self._since = number, time.monotonic()
        elif time.monotonic() - self._since > GRACE_S:
            raise KeyboardInterrupt


@contextmanager
def deferred_stop() -> Iterator[StopRequest]:
    """Hold those signals back until the block ends, then let them act. A program's own handlers stay."""
    usual = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    if hasattr(signal, "SIGHUP"):
        usual[signal.SIGHUP] = signal.SIG_DFL
    is_main, request = threading.current_thread() is threading.main_thread(), StopRequest()
    taken = [number for number, handler in usual.items() if is_main and signal.getsignal(number) is handler]
    for number in taken:
        signal.signal(number, request)
    try:
        yield request
    finally:
        for number in taken:
            signal.signal(number, usual[number])  # type: ignore[arg-type]
        if request.signal not in (None, signal.SIGINT):
            signal.raise_signal(request.signal)
    if request.signal == signal.SIGINT:
        raise KeyboardInterrupt
