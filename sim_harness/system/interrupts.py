"""Ctrl-C and SIGTERM, which both end a command by KeyboardInterrupt."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def end_on_signals() -> None:
    """Also in a job that a script started with `&`, which inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


@contextmanager
def held_back() -> Iterator[list[int]]:
    """Keep a Ctrl-C until the block ends, since Numba would lose it or turn it into another error.

    A long block watches the list, and ends once that is not empty. A second Ctrl-C is not kept.
    """
    came: list[int] = []
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield came
        return

    def keep(number: int, _: object) -> None:
        came.append(number)
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, keep)
    try:
        yield came
    finally:
        signal.signal(signal.SIGINT, usual)
        if came:
            signal.raise_signal(signal.SIGINT)
