"""A robot's program senses, visits the node and follows the chosen exit, until the robot comes to rest."""

from collections.abc import Awaitable, Callable, Coroutine, Generator
from dataclasses import dataclass
from typing import Any, cast

from agent_client.agent import Agent, Decision
from agent_client.discovery import Directory
from agent_client.drivers.interface import Driver, Manner, Sighting
from agent_client.link import RobotLink
from agent_client.operator_report import Ending
from agent_client.policy_runner import View
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.errors import InputError

_LOOKS_FOR_HOME = 8
_Pause = Callable[[View], Awaitable[None]]
_Supervisor = Callable[[Coroutine[Any, Any, Sighting]], Awaitable[Sighting]]


@dataclass(eq=False)
class Robot:
    agent: Agent
    driver: Driver
    directory: Directory
    link: RobotLink
    on_visit: Callable[[CompletedVisit], None] | None = None
    before_choice: _Pause | None = None
    supervise: _Supervisor | None = None
    """If this is given, it awaits each journey from one node to the next, and may cut it short."""

    def __post_init__(self) -> None:
        self._name_exits = getattr(self.driver, "name_exits", None)  # see ExitNamingDriver
        self._follow_in_traffic = getattr(self.driver, "follow_in_traffic", None)  # see TrafficDriver
        if self._name_exits:  # such a driver matches its labels to the node's by itself
            self.agent.corrects_bearings = False

    async def run(self, sighting: Sighting | None = None) -> Ending:
        """Drive until the robot rests. Give the first node's `sighting` if the driver has been asked for it already."""
        sighting = sighting or await self.driver.sense()
        if self.agent.task == "ferry":
            sighting = await self._sense_home(sighting)
        while True:
            decision = (await self.visit(sighting)).decision
            if decision.exit is None:
                return decision.ending or "stopped"
            journey = self._travel(decision.exit, decision.manner)
            if self.supervise:
                sighting = await self.supervise(journey)
            else:
                sighting = await journey

    async def _sense_home(self, sighting: Sighting) -> Sighting:
        """Look a few more times if the start's tag was not read, since a ferry must know that node again."""
        for _ in range(_LOOKS_FOR_HOME):
            if (await self.directory.locate(sighting.tag)).node:
                break
            sighting = await self.driver.sense()
        return sighting

    async def _travel(self, exit_label: int, manner: Manner | None) -> Sighting:
        """Follow an exit, and return what the robot senses at the next node."""
        if manner is None:
            await self.driver.follow(exit_label)
        elif self._follow_in_traffic:
            await self._follow_in_traffic(exit_label, manner)
        else:
            raise InputError("with lanes, the driver needs a method `follow_in_traffic`")
        return await self.driver.sense()

    async def visit(self, sighting: Sighting) -> CompletedVisit:
        """Ask the node, decide, and tell the node. A program that keeps its own main loop calls this directly."""
        node, address = await self.directory.locate(sighting.tag)
        arrive = self.agent.arrive(node)
        routing = await self.link.request(address, arrive) if address else None
        if routing and self._name_exits:
            sighting = self._name_exits(routing)
        if self.before_choice:
            steps = self.agent.algorithm_1(sighting, node, routing)
            decision = await _decide_with_pauses(steps, self.before_choice)
        else:
            decision = self.agent.decide(sighting, node, routing)
        reply = await self.link.request(address, decision.depart) if address and decision.depart else None
        visit = CompletedVisit(sighting, decision, routing is not None, reply)
        if self.on_visit:
            self.on_visit(visit)
        return visit


async def _decide_with_pauses(steps: Generator[View, None, Decision], pause: _Pause) -> Decision:
    """Run Algorithm 1, and await `pause` each time that the policy is about to choose."""
    try:
        while True:
            await pause(next(steps))
    except StopIteration as finished:
        return cast(Decision, finished.value)
