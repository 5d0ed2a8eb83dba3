"""A swarm runs the robots' own program, one coroutine each, on simulated bodies and any network."""

import logging
import math
from collections import defaultdict
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from agent_client.agent import Agent
from agent_client.drivers.interface import DriverError
from agent_client.link import Link
from agent_client.policies.mixed import params_of
from agent_client.policy_runner import NewRunner, PolicyRunner, View
from agent_client.robot import Robot
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.errors import WaycairnError
from sim_harness.engines.shared_map import SharedMap
from sim_harness.faults.body import FaultyBody, FaultySolidBody, RobotLostError
from sim_harness.faults.schedule import FaultSchedule
from sim_harness.faults.transport import MESSAGE_KINDS, FaultyTransport
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import node_eui64, node_number
from sim_harness.runs.changes import ChangeLog
from sim_harness.runs.events import EventSink, node_event
from sim_harness.runs.plan import Plan
from sim_harness.runs.policies import Baseline
from sim_harness.runs.summary import Tally, Wave, format_step, measure_task
from sim_harness.runs.task_figures import Legs, cover_time, leg_event
from sim_harness.world.body import Body, OutOfStepsError
from sim_harness.world.clocks import Clock, OrderedClock, RealClock
from sim_harness.world.network import Network
from sim_harness.world.random_streams import RandomStream, stream_seed
from sim_harness.world.solid_body import SharedFloor, SolidBody

if TYPE_CHECKING:
    from sim_harness.physics.body import PhysicsWorld

_log = logging.getLogger(__name__)


class Controller(Protocol):
    """A controller is a caller that makes the robots' choices, and so may hold a robot up before each."""

    def before_choice(self, robot: int, body: Body, view: View) -> Awaitable[None]: ...

    def after_leg(self, robot: int) -> None: ...

    def after_ending(self, robot: int, body: Body, ending: str) -> None:
        """Hear that a robot has stopped. `ending` is arrived, gave up, lost or limit."""


class Swarm:
    def __init__(
        self,
        plan: Plan,
        network: Network,
        tally: Tally,
        log: EventSink | None,
        physics: "PhysicsWorld | None" = None,
        controller: Controller | None = None,
        runners: Sequence[NewRunner] = (PolicyRunner,),
    ) -> None:
        """Prepare a run, which counts in `tally`. With `physics`, the robots have wheels.

        The `runners` call the robots' rules, and are dealt to them in turn.
        """
        self._plan = plan
        self._network = network
        self._tally = tally
        self._log = log
        self._faults = faults = FaultSchedule(plan, log) if plan.options.faults else None
        self._true_timetable = faults.with_closures(plan.timetable) if faults else plan.timetable
        self._link = network.link if log or physics else network.fastest_link()
        if faults and faults.has(*MESSAGE_KINDS):
            self._link = Link(FaultyTransport(network, faults))
        self._physics = physics
        self._controller = controller
        self._runners = runners
        self._floor = None
        if plan.options.is_physical and isinstance(plan.maze, Grid):
            self._floor = SharedFloor(plan, plan.maze, log)
        self.reached: set[int] = set()
        self._walks: list[dict[int, float]] = []  # the `walked_at` of each body
        self._legs = defaultdict[int, Legs](Legs)  # by robot
        self._change_log = ChangeLog(plan.timetable, plan.place, log) if log else None
        self._dropped: set[int] = set()  # where robots have put down a node of their own supply
        tally.struck = faults.struck if faults else {}
        self._radio = SharedMap(plan.layout, plan.shortest or 0)

    async def run(self) -> None:
        """Run all the waves. Each is released when the last robot of the one before has stopped."""
        options, tally = self._plan.options, self._tally
        for index in range(options.waves):
            tally.waves.append(Wave(released=tally.step))
            clock = RealClock(tally.step, options.step_time) if options.free_running else OrderedClock()
            numbers = range(index * options.robots, (index + 1) * options.robots)
            await clock.run([partial(self._run_robot, number, tally.waves[-1], clock) for number in numbers])
        layout, walked_at = self._plan.layout, self._walked_at()
        walked = {*walked_at, *(layout.back[each] for each in walked_at)}
        tally.coverage = sum(layout.length[each] for each in walked) / (sum(layout.length) or 1)
        if self._change_log:
            self._change_log.write_up_to(tally.step)
        measure_task(self._plan, tally, self._true_timetable, walked_at)

    def is_covered_by(self, step: float) -> bool:
        covered_at = cover_time(self._true_timetable, self._walked_at())
        return covered_at is not None and covered_at <= step

    def _walked_at(self) -> dict[int, float]:
        """Return the step at which the passage of each exit was first followed to its end, by any robot so far."""
        walked_at: dict[int, float] = {}
        for walks in self._walks:
            walked_at.update(
                (each, step) for each, step in walks.items() if step < walked_at.get(each, math.inf)
            )
        return walked_at

    async def _run_robot(self, number: int, wave: Wave, clock: Clock) -> None:
        """Run one robot from its release until it stops, and count how it ended."""
        plan, options, tally = self._plan, self._plan.options, self._tally
        body = self._new_body(number, clock, wave.released + plan.max_steps)
        self._walks.append(body.walked_at)
        policy = plan.policy.for_robot(number)
        agent = Agent(
            self._radio.policy_for(body) if isinstance(policy, Baseline) else policy,
            robot=number,
            run=0,  # stores are new with every run
            random=RandomStream(stream_seed(options.seed, "robot", number)).random,
            params=params_of(policy, options.params),
            lanes=options.bodies,
            swarm_size=options.swarm_size,
            # A gate can make a node look rotated. So with gates, robots correct bearings only if some are turned.
            corrects_bearings=bool(options.faults.get("turned")) or not plan.timetable.closes_passages,
            task=options.task,
            new_runner=self._runners[number % len(self._runners)],
        )
        pause = partial(self._controller.before_choice, number, body) if self._controller else None
        observe = partial(self._observe, number, body, wave)
        robot = Robot(agent, body, self._network, self._link, observe, pause)
        try:
            await body.enter(wave.released + number % options.robots * options.release_interval)
            self._legs[number].began = body.step
            said = await robot.run()
            # A robot that reads the goal's tag at another junction only believes that it has arrived.
            has_arrived = said == "done" or (said == "arrived" and body.is_at_goal)
            ending = "arrived" if has_arrived else "gave up"
        except RobotLostError:
            ending = "lost"
            wave.lost += 1
        except DriverError as error:
            _log.warning("robot %d, at step %s: %s", number, format_step(body.step), error)
            ending = "gave up"
            tally.step = max(tally.step, body.step)
        except OutOfStepsError:
            ending = "limit"
            tally.step = max(tally.step, body.step)
        if ending == "arrived":
            wave.rested[number % options.robots] = body.step - wave.released
        elif ending != "limit":
            wave.rested.pop(number % options.robots, None)  # as a ferry may have
            tally.gave_up += ending == "gave up"
        if self._controller:
            self._controller.after_ending(number, body, ending)
        body.leave_floor()
        tally.distance += body.distance

    def _new_body(self, number: int, clock: Clock, last_step: float) -> Body:
        timetable, supply = self._plan.timetable, self._plan.options.node_supply
        faults, network = self._faults, self._network
        if self._physics:
            body: Body = self._physics.new_body(clock, number, last_step)
        elif self._floor and faults:
            body = FaultySolidBody(self._floor, clock, number, last_step, faults=faults, network=network)
        elif self._floor:
            body = SolidBody(self._floor, clock, number, last_step)
        elif faults:
            body = FaultyBody(timetable, clock, number, last_step, faults=faults, network=network)
        else:
            body = Body(timetable, clock, number, last_step)

        def finds_node(node: int) -> bool:
            """Tell whether a junction has a node. Where it has none, put one down while the supply lasts."""
            nonlocal supply
            if supply and node not in self._dropped:
                supply -= 1
                self._dropped.add(node)
            return node in self._dropped

        if supply is not None:
            body.finds_node = finds_node
        return body

    def _count_leg(self, number: int, step: float, is_at_goal: bool, is_at_home: bool) -> None:
        """Count a leg if a ferry truly stands at the terminus that it was bound for."""
        tally, legs = self._tally, self._legs[number]
        if legs.arrive(step, is_at_goal, is_at_home):
            tally.legs += 1
            tally.last_legs[number] = legs.latest
            tally.waves[0].rested.setdefault(number, step)
            if self._log:
                self._log(leg_event(step, number, legs))
            if self._controller:
                self._controller.after_leg(number)

    def _observe(self, number: int, body: Body, wave: Wave, visit: CompletedVisit) -> None:
        """Count a visit and log it. The node that the robot named may differ from the one where it stands."""
        plan, tally = self._plan, self._tally
        if visit.sighting.tag and not visit.acknowledged and not self._faults:
            raise WaycairnError(f"the daemon of node {node_eui64(body.node)} has stopped serving visits")
        if self._change_log:
            self._change_log.write_up_to(body.step)
        tally.visits += 1
        if self._faults:
            self._faults.step = max(self._faults.step, body.step)
        tally.step = max(tally.step, body.step)
        is_at_goal = visit.decision.at_goal and body.is_at_goal
        if is_at_goal and (wave.first_arrival is None or body.step < wave.released + wave.first_arrival):
            wave.first_arrival = body.step - wave.released
        if visit.decision.homeward is not None:
            is_at_home = body.is_at_node and body.node == body.start and not visit.decision.homeward
            self._count_leg(number, body.step, is_at_goal, is_at_home)
        named = node_number(visit.decision.node) if visit.decision.node else None
        if named is not None and named not in self.reached:
            self.reached.add(named)
            tally.node_count += 1
            if self._log:
                self._log(node_event(body.step, str(node_eui64(named)), plan.place(named)))
        if self._log:
            event = {"event": "visit", "step": body.step, "robot": number, **visit.record()}
            if named != body.node:
                event["place"] = plan.place(body.node)
            if turned := (body.turn + visit.decision.correction) % 360:
                event["turned"] = turned
            if body.leaves_at > body.step:
                event["leaves_at"] = body.leaves_at
            if body.true_leg is not None:
                event["true_distance"] = body.true_leg
            self._log(event)
