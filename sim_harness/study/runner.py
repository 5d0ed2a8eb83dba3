"""Running a sweep on this machine's cores."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice
from multiprocessing.connection import wait
from typing import TypeVar

from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Summary
from sim_harness.simulate import measure
from sim_harness.study.sweep import Case

_CASES_PER_TASK = 8
_In = TypeVar("_In")
_Out = TypeVar("_Out")


def run_cases(cases: Iterable[Case], workers: int | None = None) -> Generator[Summary, None, None]:
    """A row per case, in the cases' order."""
    return map_in_order(run_case, cases, workers)


def map_in_order(
    function: Callable[[_In], _Out], cases: Iterable[_In], workers: int | None = None
) -> Generator[_Out, None, None]:
    workers = workers or os.cpu_count() or 1
    if workers == 1:
        yield from map(function, cases)
        return
    remaining = iter(cases)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    running: deque[Future[list[_Out]]] = deque()
    try:
        while True:
            while len(running) < 8 * workers and (batch := list(islice(remaining, _CASES_PER_TASK))):
                running.append(pool.submit(_run_batch, function, batch))
            if not running:
                break
            yield from running.popleft().result()
    except BaseException:
        for worker in list(pool._processes.values()):  # the executor has no public way to do this before 3.14
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def run_case(case: Case) -> Summary:
    return {"set": case.set, **asyncio.run(measure(Plan.of(case.options)))}


def _run_batch(function: Callable[[_In], _Out], cases: list[_In]) -> list[_Out]:
    return list(map(function, cases))


def _end_with_parent() -> None:
    def watch(sentinel: int) -> None:
        wait([sentinel])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent.sentinel,), daemon=True).start()
