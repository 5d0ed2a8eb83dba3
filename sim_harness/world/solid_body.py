"""A solid body moves cell by cell: it takes up room, has a speed of its own, and takes time to turn.

A place holds one robot. With one lane a place is a cell. With two, a corridor's cell has a place for each
direction, and the cell of a node or of a dead end has one. A robot takes the next place as it starts to move.
A robot that finds a place taken looks again a few times within the step, and then at every step. Thousands may wait
at an entrance, so they sleep, and only the one whose look comes first is woken when the place falls free.
"""

import math
from bisect import bisect_right, insort
from collections import defaultdict
from dataclasses import replace

from agent_client.drivers.interface import Manner, Sighting
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Passage, passages_from
from sim_harness.runs.events import EventSink
from sim_harness.runs.options import MAX_ROBOTS
from sim_harness.runs.plan import Plan
from sim_harness.world.body import Body, OutOfStepsError
from sim_harness.world.clocks import Clock, Moment, OrderedClock
from sim_harness.world.random_streams import RandomStream, stream_seed

Place = tuple[int, int | None]  # the cell, and for a lane the cell that it leads to
_ALONE = Manner(at_node=1, on_the_way=1, after_turning=1, aside=None)  # for a robot that meets no other
_QUARTER_TURNS = (0, 1, 2, 1)  # by how far clockwise the new direction is from the old
_LOOKS_PER_STEP = 4  # a queue moves up together, whichever of its robots looks first


def _rank_of(robot: int, look: int) -> int:
    """Return where a robot's look comes within a step. All first looks come before any second one."""
    return look * MAX_ROBOTS + robot


class EntranceQueue:
    """The robots in a queue look at steps that are whole numbers apart, since a wave is released so."""

    def __init__(self) -> None:
        self._asleep: list[int] = []  # sorted
        self._last_looks: dict[int, Moment] = {}

    async def wait(self, clock: OrderedClock, robot: int, last_look: Moment) -> None:
        """Sleep until a look that may find the place free, or else until the last look."""
        self._clock = clock
        self._known_step = clock.now[0]  # the sleepers look at whole steps from this one
        self._last_looks[robot] = last_look
        insort(self._asleep, robot)
        await clock.wait_until(*last_look)
        if self._last_looks.pop(robot, None):  # nobody has woken it
            del self._asleep[bisect_right(self._asleep, robot) - 1]

    def wake_next(self) -> None:
        """Wake the sleeper whose look would come next, at the moment of that look."""
        if not self._asleep:
            return
        now, rank = self._clock.now
        step = round(self._known_step + math.ceil(round(now - self._known_step, 7)), 6)
        look = index = 0
        if step == now:  # this step's looks have begun, so go on after the robot that is acting
            look, acting_robot = divmod(rank, MAX_ROBOTS)
            index = bisect_right(self._asleep, acting_robot)
            if index == len(self._asleep):
                look += 1
                index = 0
            if look >= _LOOKS_PER_STEP:
                step = round(step + 1, 6)
                look = index = 0
        robot = self._asleep.pop(index)
        self._clock.reschedule(self._last_looks.pop(robot), (step, _rank_of(robot, look)))


class SharedFloor:
    """The solid bodies of a run share this floor, which knows the places that are taken."""

    def __init__(self, plan: Plan, maze: Grid, log: EventSink | None) -> None:
        self.plan, self.maze, self.log = plan, maze, log
        self._stops = set(plan.layout.cell)
        self._passages: dict[int, dict[int, Passage]] = {}  # by node and label
        self.taken: dict[Place, int] = {}  # by which robot
        self.entrances = defaultdict[Place, EntranceQueue](EntranceQueue)

    def passage(self, node: int, label: int) -> Passage:
        if node not in self._passages:
            passages = passages_from(self.maze, self.plan.layout.cell[node], self._stops)
            self._passages[node] = {each.label: each for each in passages}
        return self._passages[node][label]

    def free(self, place: Place) -> None:
        self.taken.pop(place, None)
        if place in self.entrances:
            self.entrances[place].wake_next()


class SolidBody(Body):
    def __init__(self, floor: SharedFloor, clock: Clock, robot: int, last_step: float) -> None:
        super().__init__(floor.plan.timetable, clock, robot, last_step)
        self._floor = floor
        self._options = options = floor.plan.options
        self._draws = RandomStream(stream_seed(options.seed, "body", robot))
        self._steps_per_cell = 1 / self._draw_factor(options.speed_spread) if options.speed_spread else 1
        self._place: Place | None = None
        self._heading: int | None = None
        self._blocked = False

    def _draw_factor(self, spread: float) -> float:
        return 1 + spread * (2 * self._draws.random() - 1)

    async def enter(self, step: float) -> None:
        await super().enter(step)
        place = self._layout.cell[self.node], None
        while not (await self._try_to_take(place, "enters") or await self._queue_for(place)):
            await self._spend(1)

    async def _queue_for(self, place: Place) -> bool:
        """Sleep until the entrance is free and take it, just when looking at every step would. Return whether it did.

        The robot leaves the queue shortly before its time is up.
        """
        steps = int(self._final_step() - self.step) - 1
        if steps > 0 and isinstance(self._clock, OrderedClock) and self.step == round(self.step, 6):
            last_look = round(self.step + steps, 6), _rank_of(self._robot, _LOOKS_PER_STEP - 1)
            while self._clock.now < last_look:
                await self._floor.entrances[place].wait(self._clock, self._robot, last_look)
                self.step = round(self.step + round(self._clock.now[0] - self.step), 6)
                if place not in self._floor.taken:
                    return await self._try_to_take(place, "enters")
        return False

    def _final_step(self) -> float:
        """Return the last step at which this robot can still act."""
        return self._last_step

    def leave_floor(self) -> None:
        if self._place:
            self._floor.free(self._place)
            self._record("leaves")

    async def sense(self) -> Sighting:
        seen = await super().sense()
        if self._blocked:
            return Sighting(seen.tag, seen.exits, at_goal=seen.at_goal, blocked=True)
        error = self._options.odometry_error
        return replace(seen, distance=round(seen.distance * self._draw_factor(error), 3)) if error else seen

    async def follow(self, exit_label: int) -> None:
        await self.follow_in_traffic(exit_label, _ALONE)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        origin = self._layout.cell[self.node]
        passage = self._floor.passage(self.node, exit_label)
        if gate_steps := self.leaves_at - self.step:
            self._record("waits", cause="gate")
        if gate_steps or self._options.visit_time:
            await self._spend(max(self._options.visit_time, gate_steps))
        self._blocked = not await self._drive([origin, *passage.cells], passage.dead_end, manner)
        if not self._blocked:
            taken = self._layout.exit_labelled(self.node, exit_label)
            self.walked_at.setdefault(taken, self.step)
            self._arrive(self._layout.back[taken], self._layout.length[taken])

    async def _drive(self, cells: list[int], is_dead_end: bool, manner: Manner) -> bool:
        """Drive along a passage's cells until at a node, and return whether the robot has been to the far end.

        It turns round at the tip of a dead end, when it has waited too long for a place, and after standing aside.
        """
        at, end = 0, len(cells) - 1
        stride = 1  # or -1 when heading back
        reached_end = False
        patience, aside = manner.on_the_way, manner.aside
        while True:
            state = "backs" if stride < 0 and not reached_end else "moves"
            moved = await self._hop(cells, at, stride, manner.at_node if at == 0 else patience, state)
            if moved:
                at += stride
                reached_end |= at == end
            if at == 0 or (at == end and not is_dead_end):
                return reached_end
            if moved and aside is not None:
                self._record("waits", cause="aside")
                await self._spend(aside * self._steps_per_cell)
            elif (moved and at < end) or (not moved and at == end):
                continue
            if at < end and self._options.bodies == 2 and not await self._change_lane(cells, at, stride):
                continue
            stride = -stride
            patience, aside = manner.after_turning, None

    def _is_obstructed(self, hop: int, hops: int) -> bool:
        """Return whether an obstacle lies across hop number `hop` of the present passage's `hops` from cell to cell."""
        return False

    def _place_at(self, cells: list[int], index: int, stride: int) -> Place:
        """Return the place in `cells[index]` for a robot that moves along the cells by `stride`."""
        has_lanes = self._options.bodies == 2 and 0 < index < len(cells) - 1
        lane = cells[index + stride] if has_lanes else None
        return cells[index], lane

    async def _hop(self, cells: list[int], at: int, stride: int, patience: float, state: str) -> bool:
        """Turn to the next cell and move there. Return False if it is still taken after `patience` waits."""
        here, there = cells[at], cells[at + stride]
        heading = self._floor.maze.offsets.index(there - here)
        if self._options.turn_time and self._heading is not None:
            await self._spend(_QUARTER_TURNS[(heading - self._heading) % 4] * self._options.turn_time)
        self._heading = heading
        hop = min(at, at + stride)
        place = self._place_at(cells, at + stride, stride)
        waits = 0
        hindrance: dict[str, object] = {}
        while (is_shut := self._is_obstructed(hop, len(cells) - 1)) or not await self._try_to_take(
            place, state
        ):
            if waits >= patience:
                return False
            earlier = hindrance
            hindrance = (
                {"cause": "obstacle"} if is_shut else {"cause": "robot", "other": self._floor.taken[place]}
            )
            if hindrance != earlier:
                self._record("waits", **hindrance)
            waits += 1
            await self._spend(self._steps_per_cell)
        length = self._floor.maze.length_along((here, there))
        self.distance += length
        await self._spend(length * self._steps_per_cell)
        return True

    async def _change_lane(self, cells: list[int], at: int, stride: int) -> bool:
        """Try to cross into the opposite lane of the same cell. That takes the time of a hop even if it fails."""
        changed = await self._try_to_take(self._place_at(cells, at, -stride), "backs")
        await self._spend(self._steps_per_cell)
        return changed

    async def _try_to_take(self, place: Place, state: str) -> bool:
        """Take the place and free the last one, if it is free at any look within this step. Return whether it was."""
        taken = self._floor.taken
        if not self._options.bodies:
            return True
        for look in range(1, _LOOKS_PER_STEP):
            if place not in taken:
                break
            await self._clock.wait_until(self.step, _rank_of(self._robot, look))
        if place in taken:
            return False
        if self._place:
            self._floor.free(self._place)
        taken[place] = self._robot
        self._place = place
        self._record(state)
        return True

    async def _spend(self, steps: float) -> None:
        """Let steps pass. If they pass the run's limit, stay until all others have acted, and raise OutOfStepsError."""
        if not steps:
            return
        if self.step + steps > self._last_step:
            self.step = self._last_step
            await self._clock.wait_until(self.step, _rank_of(self._robot, _LOOKS_PER_STEP))
            raise OutOfStepsError
        self.step = round(self.step + steps, 6)
        await self._clock.wait_until(self.step, self._robot)

    def _record(self, state: str, **details: object) -> None:
        if self._floor.log and self._place:
            cell, lane = self._place
            maze = self._floor.maze
            event = {"event": "body", "step": self.step, "robot": self._robot, "state": state}
            where = {"place": maze.place(cell), "lane": None if lane is None else maze.place(lane)}
            self._floor.log({**event, **where, **details})
