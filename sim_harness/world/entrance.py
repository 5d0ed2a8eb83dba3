"""The robots that wait to go in at one place.

A robot that finds a place taken looks again a few times within the step, and then at every step. Thousands may wait
at an entrance, so they sleep, and only the one whose look comes first is woken when the place falls free.
"""

import math
from bisect import bisect_right, insort

from sim_harness.runs.options import MAX_ROBOTS
from sim_harness.world.clocks import Moment, OrderedClock

LOOKS_PER_STEP = 4  # a queue moves up together, whichever of its robots looks first


def rank_of(robot: int, look: int) -> int:
    """Within a step, all first looks come before any second one."""
    return look * MAX_ROBOTS + robot


class Entrance:
    """The steps of all who wait are whole numbers apart, since a wave is released so."""

    def __init__(self) -> None:
        self._asleep: list[int] = []
        self._last_looks: dict[int, Moment] = {}

    async def wait(self, clock: OrderedClock, robot: int, last_look: Moment) -> None:
        """Until a look that may find the place free, or else the last."""
        self._clock, self._a_step, self._last_looks[robot] = clock, clock.now[0], last_look
        insort(self._asleep, robot)
        await clock.wait_until(*last_look)
        if self._last_looks.pop(robot, None):
            del self._asleep[bisect_right(self._asleep, robot) - 1]

    def wake_next(self) -> None:
        if not self._asleep:
            return
        now, rank = self._clock.now
        step, look, index = round(self._a_step + math.ceil(round(now - self._a_step, 7)), 6), 0, 0
        if step == now:
            look, index = rank // MAX_ROBOTS, bisect_right(self._asleep, rank % MAX_ROBOTS)
            if index == len(self._asleep):
                look, index = look + 1, 0
            if look >= LOOKS_PER_STEP:
                step, look, index = round(step + 1, 6), 0, 0
        robot = self._asleep.pop(index)
        self._clock.hasten(self._last_looks.pop(robot), (step, rank_of(robot, look)))
