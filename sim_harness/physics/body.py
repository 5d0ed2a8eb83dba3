"""A physics robot is the production pilot on a chassis. A step is the time of one cell at full speed."""

import base64
import math
from dataclasses import replace

import numpy as np

from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.pilot.driver import PilotDriver
from agent_client.pilot.geometry import compass_degrees
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.robot_spec import BURGER_SPEED_M_S, RobotSpec
from agent_client.pilot.scans import Scan
from agent_client.pilot.site_places import SitePlaces
from node_daemon.protocol.codec import compact
from node_daemon.protocol.messages import Mouths, Routing
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import node_eui64
from sim_harness.physics.arena import TICK_S, Arena
from sim_harness.physics.chassis import Chassis, Imperfections
from sim_harness.runs.events import SCAN_BEAMS, SCAN_UNIT_M, EventSink
from sim_harness.runs.plan import Plan
from sim_harness.world.body import Body, OutOfStepsError
from sim_harness.world.clocks import Clock
from sim_harness.world.random_streams import stream_seed

_AT_NODE_M = 0.5  # a robot that is further from a node is not at it, whatever it believes
_SAME_SPOT_M = 0.1  # a plan may put two nodes under one robot
_IN_THE_WAY_M = 1.0  # a robot that waits does so for one that is at most this far off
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
    """The wheeled robots of a run share the world: the arena, its nodes' places, and the run's figures."""

    def __init__(self, plan: Plan, log: EventSink | None) -> None:
        self.plan, self.log = plan, log
        self.arena = arena = build_arena(plan)
        self.step_s = arena.cell_m / BURGER_SPEED_M_S
        self.tags = [str(node_eui64(node)) for node in range(len(plan.layout))]
        self._centres = np.array([arena.centre(cell) for cell in plan.layout.cell])
        self.labels = dict(zip(plan.layout.cell, self.tags, strict=True)) if plan.options.labels else {}
        self.wrong_exits = self.wrong_nodes = self.false_arrivals = 0
        self.robot_in_slot: dict[int, int] = {}

    def mouths(self) -> dict[int, Mouths]:
        """Return the exits that each node is told from the plan. On a grid it is told none, as on a real site."""
        if not self.arena.maze.thinned:
            return {}
        from sim_harness.mazes.mouths import mouths_of

        by_cell = mouths_of(self.arena.maze, self.plan.layout.cell, self.arena.cell_m)
        return {node: by_cell[cell] for node, cell in enumerate(self.plan.layout.cell)}

    def site_places(self, start: int) -> SitePlaces:
        """Return what a robot's bundle would tell it. On a grid, that does not include the size of the cells."""
        cell_m = self.arena.cell_m
        if self.arena.maze.thinned:
            return SitePlaces(
                dict(zip(self.tags, self._centres.tolist(), strict=True)), self.tags[start], cell_m=cell_m
            )
        cells = np.round(self._centres / cell_m - (0.5 + 0.5j)).tolist()
        return SitePlaces(dict(zip(self.tags, cells, strict=True)), self.tags[start], is_grid=True)

    def nodes_at(self, position: complex) -> list[int]:
        """Return the nearest node in sight of a robot, and any other that is hardly further. It may be at none."""
        distances_m = np.abs(self._centres - position)
        near = [node for node in distances_m.argsort()[:4].tolist() if distances_m[node] < _AT_NODE_M]
        in_sight = [node for node in near if self.arena.is_in_sight(position, self._centres[node])]
        return [node for node in in_sight if distances_m[node] < distances_m[in_sight[0]] + _SAME_SPOT_M]

    def hindrance_of(self, slot: int) -> dict[str, object]:
        """Say for the log what a robot waits for: the nearest robot in its sight, ahead of it if there is one."""
        here, heading = self.arena.pose(slot)
        offsets = {
            other: (self.arena.pose(other).position - here) / heading for other in self.arena.present - {slot}
        }
        for other in sorted(offsets, key=lambda other: (offsets[other].real < 0, abs(offsets[other]))):
            if abs(offsets[other]) < _IN_THE_WAY_M and self.arena.is_in_sight(
                here, self.arena.pose(other).position
            ):
                return {"cause": "robot", "other": self.robot_in_slot[other]}
        return {"cause": "obstacle"}

    def new_body(self, clock: Clock, robot: int, last_step: float) -> "PilotedBody":
        return PilotedBody(self, clock, robot, last_step)

    def figures(self, step: float) -> dict[str, float]:
        mishaps = {
            "wrong_exits": self.wrong_exits,
            "wrong_nodes": self.wrong_nodes,
            "false_arrivals": self.false_arrivals,
        }
        return {"time_s": round(step * self.step_s, 1), "contacts": self.arena.contacts, **mishaps}


class PilotedBody(Body):
    def __init__(self, world: PhysicsWorld, clock: Clock, robot: int, last_step: float) -> None:
        super().__init__(world.plan.timetable, clock, robot, last_step)
        options = world.plan.options
        self._world, self._arena = world, world.arena
        self._slot = robot % options.robots
        self._ticks = 0
        self._set_off_tick = math.inf  # until then it only looks round
        random = random_generator(world.plan, "senses", robot)
        self._chassis = Chassis(world.arena, self._slot, world.labels, options.imperfection, random)
        spec = RobotSpec(lidar_yaw_rad=0, is_alone=options.swarm_size == 1)
        self._pilot = Pilot(spec, world.site_places(self.node))
        if options.labels:
            self._pilot.expect_labels()
        self._driver = PilotDriver(self._pilot, self)

    async def enter(self, step: float) -> None:
        await super().enter(step)
        self._ticks = max(self._arena.ticks, math.ceil(step * self._world.step_s / TICK_S - 1e-6)) - 1
        await self._next_tick()
        while not self._arena.is_clear(start := self._layout.cell[self.node]):
            await self._next_tick()
        self._chassis.put_down(start)
        self._world.robot_in_slot[self._slot] = self._robot

    def leave_floor(self) -> None:
        self.distance = round(self.distance, 2)
        if self._slot in self._arena.present:
            self._record("leaves", None)
            self._arena.lift(self._slot)

    async def sense(self) -> Sighting:
        """Sense through the pilot. The true pose is only for the record."""
        seen = await self._driver.sense()
        world = self._world
        nodes = world.nodes_at(self._arena.pose(self._slot).position)
        named = [node for node in nodes if world.tags[node] == seen.tag]
        self.is_at_node = bool(nodes)
        self.node = [*named, *nodes, self.node][0]
        seen = self._with_goal(seen)
        if seen.tag and not named:
            world.wrong_nodes += 1
            world.false_arrivals += seen.at_goal
        return seen

    def name_exits(self, routing: Routing) -> Sighting:
        seen = self._driver.name_exits(routing)
        labels = self._layout.labels(self.node)
        if list(seen.exits) != labels:
            self._world.wrong_exits += 1
        if seen.entry in labels and not seen.blocked:
            self.walked_at.setdefault(self._layout.exit_labelled(self.node, seen.entry), self.step)
        return self._with_goal(seen)

    def _with_goal(self, seen: Sighting) -> Sighting:
        """Add whether the node that the robot names is the goal, as that node would tell it."""
        at_goal = any(seen.tag == self._world.tags[goal] for goal in self._timetable.at(self.step).goals)
        return replace(seen, distance=compact(seen.distance), at_goal=at_goal)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        self._set_off_tick = min(self._set_off_tick, self._ticks + 1)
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
        step = round(self._ticks * TICK_S / self._world.step_s, 6)
        if step > self._last_step:
            self.step = self._last_step
            raise OutOfStepsError
        self.step = step
        await self._clock.wait_until(step, self._robot)
        while self._arena.ticks < self._ticks:
            self._arena.tick()

    def _record(self, state: str, scan: Scan | None) -> None:
        if not self._world.log:
            return
        position, heading = self._arena.pose(self._slot)
        ranges_m = scan.ranges_m[:: len(scan.ranges_m) // SCAN_BEAMS] if scan else np.zeros(SCAN_BEAMS)
        units = np.minimum(ranges_m / SCAN_UNIT_M + 0.5, 255)
        beams = np.where(np.isfinite(ranges_m), units, 0).astype(np.uint8)
        scan_text = base64.b64encode(beams.tobytes()).decode()
        x, y = position.real / self._arena.cell_m, position.imag / self._arena.cell_m
        pose: dict[str, object] = {
            "x": round(x, 3),
            "y": round(y, 3),
            "heading": round(compass_degrees(heading), 1),
            "scan": scan_text,
        }
        if state == "waits":
            has_set_off = self._ticks > self._set_off_tick
            pose |= self._world.hindrance_of(self._slot) if has_set_off else {"cause": "look"}
        self._world.log({"event": "pose", "step": self.step, "robot": self._robot, "state": state, **pose})
