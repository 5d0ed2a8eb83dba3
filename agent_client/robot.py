"""A robot's program: sense, visit the node, follow the chosen exit, and again until it comes to rest."""

from collections.abc import Awaitable, Callable

from agent_client.agent import Agent, Decision, Ending, Outlook
from agent_client.discovery import Directory
from agent_client.drivers.interface import Driver, Sighting, TrafficDriver
from agent_client.link import Asker
from agent_client.policy_runner import View
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.errors import InputError


class Robot:
    def __init__(
        self,
        agent: Agent,
        driver: Driver,
        directory: Directory,
        link: Asker,
        on_visit: Callable[[CompletedVisit], None] | None = None,
        before_choice: Callable[[View], Awaitable[None]] | None = None,
    ) -> None:
        self._agent = agent
        self._driver = driver
        self._directory = directory
        self._link = link
        self._on_visit = on_visit
        self._before_choice = before_choice

    async def run(self, sighting: Sighting | None = None) -> Ending:
        """`sighting` is that of the first node, if the driver has been asked already."""
        while True:
            decision, sighting = (await self.visit(sighting or await self._driver.sense())).decision, None
            if decision.exit is None:
                return decision.ending or "stopped"
            if decision.manner is None:
                await self._driver.follow(decision.exit)
            elif isinstance(self._driver, TrafficDriver):
                await self._driver.follow_in_traffic(decision.exit, decision.manner)
            else:
                raise InputError("with lanes, the driver needs a method `follow_in_traffic`")

    async def visit(self, sighting: Sighting) -> CompletedVisit:
        """One visit, for a program that keeps its own main loop."""
        node, address = await self._directory.locate(sighting.tag)
        arrive = self._agent.arrive(node)
        routing = await self._link.request(address, arrive) if address else None
        decision = await self._decide(self._agent.look(sighting, node, routing))
        reply = await self._link.request(address, decision.depart) if address and decision.depart else None
        visit = CompletedVisit(sighting, decision, routing is not None, reply)
        if self._on_visit:
            self._on_visit(visit)
        return visit

    async def _decide(self, outcome: Outlook | Decision) -> Decision:
        while isinstance(outcome, Outlook):
            if self._before_choice:
                await self._before_choice(outcome.view)
            outcome = self._agent.act(outcome)
        return outcome
