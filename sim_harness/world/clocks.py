"""A clock decides when each simulated robot may act."""

import asyncio
import math
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from heapq import heappop, heappush
from typing import Any, Protocol

from sim_harness.system.task_group import TaskGroup

Program = Callable[[], Coroutine[Any, Any, None]]
Moment = tuple[float, int]  # a step, and a rank that no other robot has within it
_TURNS_BETWEEN_YIELDS = 64


class Clock(Protocol):
    def run(self, robots: Sequence[Program]) -> Awaitable[None]:
        """Run the robots' programs until all have ended, or one fails."""

    def wait_until(self, step: float, rank: int, /) -> Awaitable[None]: ...


class OrderedClock:
    """One robot acts at a time, in order of step and then rank. Waiting takes no real time.

    It resumes the robots' coroutines itself, which is far quicker than a task for each. `wait_until` suspends a robot
    by yielding a moment to `run`. Whatever else a robot awaits, such as a socket, `run` passes on to the event loop.
    """

    def __init__(self) -> None:
        self.now: Moment = -math.inf, 0
        """This is the latest moment at which a robot has acted."""
        self._due: list[Moment] = []  # a heap, which also has the moments that `reschedule` has replaced
        self._waiting: dict[Moment, Coroutine[Any, Any, None]] = {}

    @types.coroutine
    def wait_until(self, step: float, rank: int) -> Generator[Moment, None, None]:
        yield step, rank

    def reschedule(self, old: Moment, new: Moment) -> None:
        """Let the robot that waits for the old moment act at the new one."""
        self._waiting[new] = self._waiting.pop(old)
        heappush(self._due, new)

    @types.coroutine
    def run(self, robots: Sequence[Program]) -> Generator[Any, None, None]:
        due, waiting = self._due, self._waiting
        turns = 0
        waiting.update(((-math.inf, number), program()) for number, program in enumerate(robots))
        due.extend(waiting)
        try:
            while waiting:
                turns += 1
                if turns % _TURNS_BETWEEN_YIELDS == 0:
                    yield None  # to the event loop, where Ctrl-C waits
                moment = heappop(due)
                robot = waiting.pop(moment, None)
                if robot is None:
                    continue
                if moment > self.now:
                    self.now = moment
                try:
                    awaited = robot.send(None)
                    while type(awaited) is not tuple:  # it is no moment, so the event loop must await it
                        try:
                            yield awaited
                        except BaseException as error:
                            awaited = robot.throw(error)
                        else:
                            awaited = robot.send(None)
                except StopIteration:  # this robot has ended
                    continue
                waiting[awaited] = robot
                heappush(due, awaited)
        finally:
            for robot in waiting.values():
                robot.close()


class RealClock:
    """A step takes real time, and robots race for the nodes."""

    def __init__(self, first_step: float, step_s: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._step_s = step_s
        self._zero_s = self._loop.time() - first_step * step_s

    async def run(self, robots: Sequence[Program]) -> None:
        tasks = TaskGroup()
        for program in robots:
            tasks.start(program())
        await tasks.wait()

    async def wait_until(self, step: float, _: int) -> None:
        await asyncio.sleep(self._zero_s + step * self._step_s - self._loop.time())
