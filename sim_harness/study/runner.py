"""Running a sweep on this machine's cores, or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from multiprocessing.connection import wait
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

from node_daemon.protocol.errors import InputError
from sim_harness.runs.summary import Summary
from sim_harness.study.cases import Case, batches, rows_of
from sim_harness.system.extras import needs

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


def run_cases(cases: Iterable[Case], workers: int | None = None) -> Iterator[Summary]:
    """A row per case, in the cases' order."""
    with closing(map_tasks(rows_of, batches(cases), workers)) as results:
        for rows in results:
            yield from rows


def map_in_order(
    function: Callable[[_In], _Out], cases: Iterable[_In], workers: int | None = None
) -> Generator[_Out, None, None]:
    """For cases that are too brief to be a task each."""
    remaining = iter(cases)
    tasks = iter(lambda: list(islice(remaining, _CASES_PER_TASK)), [])
    with closing(map_tasks(partial(_run_all, function), tasks, workers)) as results:
        for outs in results:
            yield from outs


def map_tasks(
    function: Callable[[_In], _Out],
    tasks: Iterable[_In],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Generator[_Out, None, None]:
    """The results come in the tasks' order."""
    if scheduler is None:
        yield from _on_cores(function, tasks, workers or os.cpu_count() or 1)
        return
    with needs("--scheduler"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:  # it runs a lost worker's tasks again by itself
        yield from _in_order(partial(client.submit, function, pure=False), tasks, _DASK_TASKS)


def _in_order(submit: Callable[[_In], Future[_Out]], tasks: Iterable[_In], window: int) -> Iterator[_Out]:
    remaining, running = iter(tasks), deque[Future[_Out]]()
    while True:
        running.extend(map(submit, islice(remaining, window - len(running))))
        if not running:
            return
        yield running.popleft().result()


def _on_cores(function: Callable[[_In], _Out], tasks: Iterable[_In], workers: int) -> Iterator[_Out]:
    if workers == 1:
        yield from map(function, tasks)
        return
    pool = ProcessPoolExecutor(workers, _Spawning(), _begin_work)
    try:
        yield from _in_order(lambda task: pool.submit(function, task), tasks, 16 * workers)
    except BaseException:
        for worker in list(pool._processes.values()):  # the executor has no public way to do this before 3.14
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _run_all(function: Callable[[_In], _Out], cases: list[_In]) -> list[_Out]:
    return list(map(function, cases))


def collect_seldom() -> None:
    """For a process of our own. Rows are many and hold no cycles, so looking for those would only take time."""
    gc.set_threshold(50_000)


def _begin_work() -> None:
    """A worker ends with its parent."""

    def watch(sentinel: int) -> None:
        wait([sentinel])
        os._exit(1)

    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent.sentinel,), daemon=True).start()
