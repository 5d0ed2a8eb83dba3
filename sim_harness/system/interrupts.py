"""Ctrl-C and SIGTERM both end a command by KeyboardInterrupt."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def end_on_signals() -> None:
    """Make both signals raise KeyboardInterrupt, also in a script's `&` job, which inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


@contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Defer a Ctrl-C until the block ends, since Numba would lose it or turn it into another error.

    A long block watches the yielded list, and ends once that is not empty. A second Ctrl-C is not deferred.
    """
    deferred: list[int] = []
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield deferred
        return

    def defer(number: int, _: object) -> None:
        deferred.append(number)
        signal.signal(signal.SIGINT, handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield deferred
    finally:
        signal.signal(signal.SIGINT, handler)
        if deferred:
            signal.raise_signal(signal.SIGINT)
