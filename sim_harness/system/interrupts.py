"""Ctrl-C and SIGTERM both end a command by KeyboardInterrupt."""

import signal
import sys
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def end_on_signals() -> None:
    """Make both signals raise KeyboardInterrupt, also in a script's `&` job, which inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def run_interruptibly(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Do as `asyncio.run` does from Python 3.11 on: Ctrl-C cancels the work at its next `await`, and is raised after.

    In Python 3.10 it would strike between any two statements, even those of the event loop or of a cleanup.
    """
    # Importing asyncio is slow, and this module must be loaded before the first Ctrl-C.
    if sys.version_info >= (3, 11):
        from asyncio import Runner
    else:
        from backports.asyncio.runner import Runner
    runner = Runner()
    try:
        with deferred_interrupts():  # a loop that is half made or half closed prints a traceback at exit
            runner.get_loop()
        return runner.run(work)
    finally:
        with deferred_interrupts():
            runner.close()
            work.close()  # in case it never began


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
