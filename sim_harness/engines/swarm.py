"""Runs the robots' own program, one task each, on simulated bodies and any network."""

import asyncio
from functools import partial

from agent_client.agent import Agent
from agent_client.robot import Robot, Visit
from node_daemon.protocol.errors import WaycairnError
from sim_harness.engines.body import Body, OutOfStepsError
from sim_harness.engines.clocks import OrderedClock
from sim_harness.engines.network import Network
from sim_harness.engines.streams import Stream, stream_seed
from sim_harness.mazes.site import node_eui64
from sim_harness.runs.events import node_event, visit_event
from sim_harness.runs.folder import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally


class Swarm:
    def __init__(self, plan: Plan, network: Network, tally: Tally, log: EventSink | None = None) -> None:
        self._plan = plan
        self._network = network
        self._tally = tally
        self._log = log

    async def run(self) -> None:
        robots = self._plan.options.robots
        clock = OrderedClock(robots)
        try:
            async with asyncio.TaskGroup() as tasks:
                for number in range(robots):
                    tasks.create_task(self._run_robot(number, clock))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _run_robot(self, number: int, clock: OrderedClock) -> None:
        plan, options, tally = self._plan, self._plan.options, self._tally
        body = Body(plan.site, clock, number, plan.max_steps)
        agent = Agent(
            plan.policy,
            robot=number,
            run=0,  # stores are new with every run
            random=Stream(stream_seed(options.seed, "robot", number)).random,
            params=options.params,
            swarm_size=options.robots,
        )
        robot = Robot(agent, body, self._network, self._network.link, partial(self._observe, number, body))
        await clock.wait_until(body.step, number)
        try:
            if await robot.run() == "arrived":
                tally.rested[number] = body.step
            else:
                tally.gave_up += 1
        except OutOfStepsError:
            pass
        tally.distance += body.distance
        clock.leave()

    def _observe(self, number: int, body: Body, visit: Visit) -> None:
        plan, tally = self._plan, self._tally
        if not visit.acknowledged:
            raise WaycairnError(f"the daemon of node {node_eui64(body.node)} has stopped serving visits")
        tally.visits += 1
        tally.step = body.step
        if visit.decision.at_goal and tally.first_arrival is None:
            tally.first_arrival = body.step
        if self._log:
            if body.node not in tally.reached:
                self._log(
                    node_event(body.step, node_eui64(body.node), plan.maze.place(plan.site.cell[body.node]))
                )
            self._log(visit_event(body.step, number, visit))
        tally.reached.add(body.node)
