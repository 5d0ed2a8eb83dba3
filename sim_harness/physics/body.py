"""A physics robot is the production pilot on a chassis. A step is the time of one cell at full speed."""

import base64
import cmath
import math
from dataclasses import replace

import numpy as np

from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.pilot.build import BURGER_SPEED_M_S, Build
from agent_client.pilot.driver import PilotDriver
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.scans import Scan
from sim_harness.mazes.grid import DIRECTIONS, Grid
from sim_harness.mazes.layout import node_eui64
from sim_harness.physics.arena import TICK_S, Arena
from sim_harness.physics.chassis import Chassis, Imperfections
from sim_harness.runs.events import SCAN_BEAMS, SCAN_UNIT_M, EventSink
from sim_harness.runs.options import WALL_M
from sim_harness.runs.plan import Plan
from sim_harness.world.body import Body, OutOfStepsError
from sim_harness.world.clocks import Clock
from sim_harness.world.random_streams import stream_seed

_UNHELPED_S = 60  # a real robot waits for somebody to move it, and here nobody comes


def random_generator(plan: Plan, purpose: str, number: int) -> np.random.Generator:
    return np.random.default_rng(stream_seed(plan.options.seed, purpose, number))


def build_arena(plan: Plan) -> Arena:
    options = plan.options
    flaws = Imperfections().scaled(options.imperfection)
    assert isinstance(plan.maze, Grid)
    assert options.cell_size
    wheels = [flaws.wheels_m(random_generator(plan, "wheels", slot)) for slot in range(options.robots)]
    return Arena(plan.maze, options.cell_size, wheels)


class PhysicsWorld:
    """The wheeled robots of a run share the track: the arena, its tags, and the run's figures."""

    def __init__(self, plan: Plan, log: EventSink | None) -> None:
        self.plan, self.log = plan, log
        self.arena = build_arena(plan)
        self.step_s = self.arena.cell_m / BURGER_SPEED_M_S
        self.nodes = {cell: node for node, cell in enumerate(plan.layout.cell)}
        self.tags = {cell: str(node_eui64(node)) for cell, node in self.nodes.items()}
        self.goal_tags = {str(node_eui64(node)) for node in plan.layout.goals}
        self.wrong_exits = 0

    def new_body(self, clock: Clock, robot: int, last_step: float) -> "PilotedBody":
        return PilotedBody(self, clock, robot, last_step)

    def figures(self, step: float) -> dict[str, float]:
        time_s = round(step * self.step_s, 1)
        return {"time_s": time_s, "contacts": self.arena.contacts, "wrong_exits": self.wrong_exits}


class PilotedBody(Body):
    def __init__(self, track: PhysicsWorld, clock: Clock, robot: int, last_step: float) -> None:
        super().__init__(track.plan.layout, clock, robot, last_step)
        options = track.plan.options
        self._track, self._arena = track, track.arena
        self._slot = robot % options.robots
        self._ticks = 0
        random = random_generator(track.plan, "senses", robot)
        self._chassis = Chassis(track.arena, self._slot, track.tags, options.imperfection, random)
        self._pilot = Pilot(Build(track.arena.cell_m - WALL_M, options.bodies, lidar_yaw_rad=0))
        self._driver = PilotDriver(self._pilot, self)

    async def enter(self, step: float) -> None:
        await super().enter(step)
        self._ticks = max(self._arena.ticks, math.ceil(step * self._track.step_s / TICK_S - 1e-6)) - 1
        await self._next_tick()
        while not self._arena.is_clear(start := self._layout.cell[self.node]):
            await self._next_tick()
        self._chassis.put_down(start)

    def leave_floor(self) -> None:
        self.distance = round(self.distance, 2)
        if self._slot in self._arena.present:
            self._record("leaves", None)
            self._arena.lift(self._slot)

    async def sense(self) -> Sighting:
        """Sense through the pilot. Like a real robot it knows the goal by its tag; the true pose is for the record."""
        seen = await self._driver.sense()
        track = self._track
        cell = self._arena.cell_of(self._arena.pose(self._slot).position)
        self.node = track.nodes.get(cell, self.node)
        true_exits = [90 * direction for direction in DIRECTIONS[self._arena.maze.sides[cell]]]
        if list(seen.exits) != true_exits:
            track.wrong_exits += 1
        if seen.entry is not None and not seen.blocked and seen.entry in self._layout.labels(self.node):
            self.walked.add(self._layout.exit_labelled(self.node, seen.entry))
        return replace(seen, at_goal=seen.tag in track.goal_tags)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        await self._driver.follow_in_traffic(exit_label, manner)

    async def finish_task(self) -> None:
        """Pass senses to the pilot and its commands to the wheels, tick by tick, until it has done its task."""
        pilot = self._pilot
        troubled_s = 0.0
        while pilot.is_busy:
            before = self._arena.pose(self._slot).position
            await self._next_tick()
            self.distance += abs(self._arena.pose(self._slot).position - before) / self._arena.cell_m
            now_s = self._ticks * TICK_S
            senses = self._chassis.sense()
            if self._chassis.fresh_scan:
                self._record(pilot.state, self._chassis.fresh_scan)
            if senses:
                pilot.take_odometry(senses.odometry, now_s)
                if senses.scan:
                    pilot.take_scan(senses.scan, now_s)
                if senses.tag:
                    pilot.take_tag(senses.tag, now_s)
            self._chassis.drive(pilot.step(now_s))
            troubled_s = troubled_s + TICK_S if pilot.trouble else 0
            if troubled_s > _UNHELPED_S:
                raise DriverError(f"it stands still, because {pilot.trouble}")

    async def _next_tick(self) -> None:
        """Wait for this robot's next tick. The first robot to get there advances the arena."""
        self._ticks += 1
        step = round(self._ticks * TICK_S / self._track.step_s, 6)
        if step > self._last_step:
            self.step = self._last_step
            raise OutOfStepsError
        self.step = step
        await self._clock.wait_until(step, self._robot)
        while self._arena.ticks < self._ticks:
            self._arena.tick()

    def _record(self, state: str, scan: Scan | None) -> None:
        if not self._track.log:
            return
        position, heading = self._arena.pose(self._slot)
        ranges_m = scan.ranges_m[:: len(scan.ranges_m) // SCAN_BEAMS] if scan else np.zeros(SCAN_BEAMS)
        units = np.minimum(ranges_m / SCAN_UNIT_M + 0.5, 255)
        beams = np.where(np.isfinite(ranges_m), units, 0).astype(np.uint8)
        scan_text = base64.b64encode(beams.tobytes()).decode()
        x, y = position.real / self._arena.cell_m, position.imag / self._arena.cell_m
        compass_deg = (90 - math.degrees(cmath.phase(heading))) % 360
        pose = {"x": round(x, 3), "y": round(y, 3), "heading": round(compass_deg, 1), "scan": scan_text}
        self._track.log({"event": "pose", "step": self.step, "robot": self._robot, "state": state, **pose})
