"""A group of tasks ends together. `asyncio.TaskGroup` does the like, but Python 3.10 lacks it."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class TaskGroup:
    """Add tasks with `start`, before or during `wait`. No task outlives `wait`."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()
        self._ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(self._ended.put_nowait)
        self._running.add(task)

    async def wait(self) -> None:
        """Wait for all tasks. If one fails, or this is cancelled, cancel the rest and raise once they have ended."""
        try:
            while self._running:
                task = await self._ended.get()
                self._running.remove(task)
                task.result()
        finally:
            while self._running:  # a task may start another while it is being cancelled
                cancelled, self._running = self._running, set()
                for task in cancelled:
                    task.cancel()
                await asyncio.gather(*cancelled, return_exceptions=True)
