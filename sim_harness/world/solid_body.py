"""A robot's body that moves cell by cell: it takes up room, has a speed of its own, and takes time to turn.

A place holds one robot. With one lane a place is a cell. With two, a corridor's cell has a place for each
direction, and the cell of a node or of a dead end has one. A robot takes the next place as it starts to move.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from agent_client.drivers.interface import Manner, Sighting
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import passages_from, stops_of
from sim_harness.runs.events import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.world.body import Body, OutOfStepsError
from sim_harness.world.clocks import Clock, OrderedClock
from sim_harness.world.entrance import LOOKS_PER_STEP, Entrance, rank_of
from sim_harness.world.random_streams import Stream, stream_seed

Place = tuple[int, int | None]  # the cell, and for a lane the cell that it leads to
_ALONE = Manner(1, 1, 1, None)  # for one that meets no other robot


@dataclass
class Ground:
    """What the bodies of a run share."""

    plan: Plan
    maze: Grid
    log: EventSink | None
    taken: set[Place] = field(default_factory=set)
    entrances: defaultdict[Place, Entrance] = field(default_factory=lambda: defaultdict(Entrance))

    def free(self, place: Place) -> None:
        self.taken.discard(place)
        if place in self.entrances:
            self.entrances[place].wake_next()


class SolidBody(Body):
    def __init__(self, ground: Ground, clock: Clock, robot: int, last_step: float) -> None:
        super().__init__(ground.plan.layout, clock, robot, last_step)
        self._ground, self._options = ground, ground.plan.options
        self._stops = stops_of(ground.maze, ground.plan.placement)
        self._draws = Stream(stream_seed(self._options.seed, "body", robot))
        self._pace = 1 / self._spread(self._options.speed_spread) if self._options.speed_spread else 1
        self._place: Place | None = None
        self._heading: int | None = None
        self._blocked = False

    def _spread(self, share: float) -> float:
        return 1 + share * (2 * self._draws.random() - 1)

    async def enter(self, step: float) -> None:
        await super().enter(step)
        place = self._layout.cell[self.node], None
        while not (await self._try_for(place, "enters") or await self._queue_for(place)):
            await self._spend(1)

    async def _queue_for(self, place: Place) -> bool:
        """It gets in just when it would by looking at every step. It leaves the queue shortly before its time is up."""
        steps = int(self._lasts_until() - self.step) - 1
        if steps > 0 and isinstance(self._clock, OrderedClock) and self.step == round(self.step, 6):
            last_look = round(self.step + steps, 6), rank_of(self._robot, LOOKS_PER_STEP - 1)
            while self._clock.now < last_look:
                await self._ground.entrances[place].wait(self._clock, self._robot, last_look)
                self.step = round(self.step + round(self._clock.now[0] - self.step), 6)
                if place not in self._ground.taken:
                    return await self._try_for(place, "enters")
        return False

    def _lasts_until(self) -> float:
        return self._last_step

    def leave_floor(self) -> None:
        if self._place:
            self._ground.free(self._place)
            self._record("leaves")

    async def sense(self) -> Sighting:
        seen = await super().sense()
        if self._blocked:
            return Sighting(seen.tag, seen.exits, at_goal=seen.at_goal, blocked=True)
        error = self._options.odometry_error
        distance = round(seen.distance * self._spread(error), 3) if error else seen.distance
        return Sighting(seen.tag, seen.exits, seen.entry, distance, seen.at_goal)

    async def follow(self, exit_label: int) -> None:
        await self.follow_in_traffic(exit_label, _ALONE)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        layout, origin = self._layout, self._layout.cell[self.node]
        way = next(
            way for way in passages_from(self._ground.maze, origin, self._stops) if way.label == exit_label
        )
        cells, end = [origin, *way.cells], len(way.cells)
        at, direction, reached, turned, aside = 0, 1, False, False, manner.aside
        await self._spend(self._options.visit_time)
        while True:
            patience = manner.at_node if at == 0 else manner.after_turning if turned else manner.on_the_way
            state = "backs" if direction < 0 and not reached else "moves"
            if await self._hop(cells, at, direction, patience, state):
                at += direction
                reached |= at == end
                if at == 0 or (at == end and not way.dead_end):
                    break
                if aside is not None:
                    self._record("waits")
                    await self._spend(aside * self._pace)
                elif at < end:
                    continue
            elif at == 0:
                break
            elif at == end:  # the tip of a dead end: there is only one way to go
                continue
            if at < end and self._options.bodies == 2 and not await self._change_lane(cells, at, direction):
                continue
            direction, turned, aside = -direction, True, None

        self._blocked = not reached
        if reached:
            self.walked.add(taken := layout.exit_labelled(self.node, exit_label))
            self.node, self.entry, self._last_leg = (
                layout.target[taken],
                layout.back[taken],
                layout.length[taken],
            )

    def _is_obstructed(self, hop: int, hops: int) -> bool:
        """Tell whether something lies across this one of the hops from cell to cell of the present passage."""
        return False

    def _place_at(self, cells: list[int], index: int, direction: int) -> Place:
        in_corridor = self._options.bodies == 2 and 0 < index < len(cells) - 1
        return cells[index], cells[index + direction] if in_corridor else None

    async def _hop(self, cells: list[int], at: int, direction: int, patience: float, state: str) -> bool:
        heading = self._ground.maze.offsets.index(cells[at + direction] - cells[at])
        quarter_turns = 0 if self._heading is None else 2 - abs(2 - (heading - self._heading) % 4)
        self._heading = heading
        await self._spend(quarter_turns * self._options.turn_time)
        waited, hop = 0, min(at, at + direction)
        place = self._place_at(cells, at + direction, direction)
        while self._is_obstructed(hop, len(cells) - 1) or not await self._try_for(place, state):
            if waited >= patience:
                return False
            if not waited:
                self._record("waits")
            waited += 1
            await self._spend(self._pace)
        length = self._ground.maze.length_along((cells[at], cells[at + direction]))
        self.distance += length
        await self._spend(length * self._pace)
        return True

    async def _change_lane(self, cells: list[int], at: int, direction: int) -> bool:
        changed = await self._try_for(self._place_at(cells, at, -direction), "backs")
        await self._spend(self._pace)
        return changed

    async def _try_for(self, place: Place, state: str) -> bool:
        taken = self._ground.taken
        if not self._options.bodies:
            return True
        for look in range(1, LOOKS_PER_STEP):
            if place in taken:
                await self._clock.wait_until(self.step, rank_of(self._robot, look))
        if place in taken:
            return False
        if self._place:
            self._ground.free(self._place)
        taken.add(place)
        self._place = place
        self._record(state)
        return True

    async def _spend(self, steps: float) -> None:
        if not steps:
            return
        if self.step + steps > self._last_step:
            self.step = self._last_step
            await self._clock.wait_until(self.step, rank_of(self._robot, LOOKS_PER_STEP))
            raise OutOfStepsError
        self.step = round(self.step + steps, 6)
        await self._clock.wait_until(self.step, self._robot)

    def _record(self, state: str) -> None:
        if self._ground.log and self._place:
            place, lane = (None if cell is None else self._ground.maze.place(cell) for cell in self._place)
            self._ground.log(
                {
                    "event": "body",
                    "step": self.step,
                    "robot": self._robot,
                    "state": state,
                    "place": place,
                    "lane": lane,
                }
            )
