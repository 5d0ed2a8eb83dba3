"""Running a sweep on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing.connection import wait
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

from node_daemon.protocol.errors import InputError
from sim_harness.engines.running import measure
from sim_harness.extras import needs
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Summary
from sim_harness.study.sweep import Case

_CASES_PER_TASK = 8
_DASK_TASKS = 2000
_In = TypeVar("_In")
_Out = TypeVar("_Out")


class _Worker(SpawnProcess):
    def start(self) -> None:
        """Its cases are complete, so it need not run the user's script again, as it would if it could see that."""
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _Spawning(SpawnContext):
    Process = _Worker


def run_cases(
    cases: Iterable[Case], workers: int | None = None, scheduler: str | None = None
) -> Generator[Summary, None, None]:
    """A row per case, in the cases' order."""
    if scheduler is None:
        yield from map_in_order(run_case, cases, workers)
        return
    with needs("--scheduler"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:  # it runs a lost worker's tasks again by itself
        yield from _in_order(partial(client.submit, _run_batch, run_case, pure=False), cases, _DASK_TASKS)


def _in_order(
    submit: Callable[[list[_In]], Future[list[_Out]]], cases: Iterable[_In], window: int
) -> Generator[_Out, None, None]:
    remaining, running = iter(cases), deque[Future[list[_Out]]]()
    while True:
        while len(running) < window and (batch := list(islice(remaining, _CASES_PER_TASK))):
            running.append(submit(batch))
        if not running:
            return
        yield from running.popleft().result()


def map_in_order(
    function: Callable[[_In], _Out], cases: Iterable[_In], workers: int | None = None
) -> Generator[_Out, None, None]:
    workers = workers or os.cpu_count() or 1
    if workers == 1:
        yield from map(function, cases)
        return
    pool = ProcessPoolExecutor(workers, _Spawning(), _end_with_parent)
    try:
        yield from _in_order(lambda batch: pool.submit(_run_batch, function, batch), cases, 16 * workers)
    except BaseException:
        for worker in list(pool._processes.values()):  # the executor has no public way to do this before 3.14
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def run_case(case: Case) -> Summary:
    return {"set": case.set, **measure(Plan.of(case.options, case.maze, case.policy))}


def _run_batch(function: Callable[[_In], _Out], cases: list[_In]) -> list[_Out]:
    return list(map(function, cases))


def _end_with_parent() -> None:
    def watch(sentinel: int) -> None:
        wait([sentinel])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent.sentinel,), daemon=True).start()
