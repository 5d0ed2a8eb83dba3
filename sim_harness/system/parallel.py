"""This module maps a function over many inputs, on this machine's cores or on a Dask cluster."""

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
from sim_harness.system.extras import needs_extra
from sim_harness.system.garbage import reduce_garbage_collection

_INPUTS_PER_TASK = 8
_PENDING_PER_WORKER, _PENDING_ON_CLUSTER = 16, 2000
_In = TypeVar("_In")
_Out = TypeVar("_Out")


class _Worker(SpawnProcess):
    def start(self) -> None:
        """Start with `__main__` hidden, or the worker would run the user's script again. Its tasks need no script."""
        script = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _WorkerContext(SpawnContext):
    Process = _Worker


def map_in_order(
    function: Callable[[_In], _Out], inputs: Iterable[_In], workers: int | None = None
) -> Generator[_Out, None, None]:
    """Map like `map_tasks`, but with several inputs to a task. Use it where each call is brief."""
    remaining = iter(inputs)
    tasks = iter(lambda: list(islice(remaining, _INPUTS_PER_TASK)), [])
    with closing(map_tasks(partial(_map_to_list, function), tasks, workers)) as results:
        for outputs in results:
            yield from outputs


def _map_to_list(function: Callable[[_In], _Out], inputs: list[_In]) -> list[_Out]:
    return list(map(function, inputs))


def map_tasks(
    function: Callable[[_In], _Out],
    tasks: Iterable[_In],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Generator[_Out, None, None]:
    """Yield each task's result, in the tasks' order. They run in local workers, or on the Dask `scheduler`."""
    if scheduler is None:
        yield from _map_on_cores(function, tasks, workers or os.cpu_count() or 1)
        return
    with needs_extra("--scheduler"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:  # it runs a lost worker's tasks again by itself
        yield from _submit_all(partial(client.submit, function, pure=False), tasks, _PENDING_ON_CLUSTER)


def _map_on_cores(function: Callable[[_In], _Out], tasks: Iterable[_In], workers: int) -> Iterator[_Out]:
    if workers == 1:
        yield from map(function, tasks)
        return
    pool = ProcessPoolExecutor(workers, _WorkerContext(), _set_up_worker)
    try:
        yield from _submit_all(lambda task: pool.submit(function, task), tasks, _PENDING_PER_WORKER * workers)
    except BaseException:
        if sys.version_info < (3, 11, 5):  # it would wait for ever to send the next task to a dead worker
            pool._call_queue._reader.close()  # type: ignore[attr-defined]
        for worker in list(pool._processes.values()):  # the executor has no public way to do this before 3.14
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _submit_all(submit: Callable[[_In], Future[_Out]], tasks: Iterable[_In], limit: int) -> Iterator[_Out]:
    """Yield the tasks' results in order, with at most `limit` tasks pending at a time."""
    pending = deque[Future[_Out]]()
    for task in tasks:
        pending.append(submit(task))
        if len(pending) == limit:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _set_up_worker() -> None:
    def exit_with_parent(sentinel: int) -> None:
        wait([sentinel])
        os._exit(1)

    reduce_garbage_collection()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if parent := multiprocessing.parent_process():
        threading.Thread(target=exit_with_parent, args=(parent.sentinel,), daemon=True).start()
