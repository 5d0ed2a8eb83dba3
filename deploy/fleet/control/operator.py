"""The operator sends each request to all of a site's boards at once, with a deadline for each board."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from agent_client.link import NodeError, UnknownRequestError
from agent_client.network.node_finder import Found
from agent_client.network.site import SiteDirectory, open_site
from deploy.fleet.control.waiting_robots import WaitingRobot, still_waiting, waiting_at
from deploy.fleet.site.inventory import OPERATOR, Inventory, InventoryFile
from deploy.fleet.site.keys import Keyring
from deploy.fleet.site.trial_records import TrialRecords
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing, Status
from node_daemon.protocol.site import fingerprint
from sim_harness.system.open_file_limit import raise_descriptor_limit

_MAX_OPEN_REQUESTS = 1000
_LISTEN_S = 2.0  # for boards that are not listed, and for a second board of a node
_MAX_OLD_TRIALS = 16  # to stop on a board that stops one trial at a time
_Answer = TypeVar("_Answer")


class Operator:
    """The operator knows how the boards stand once `survey` has asked them. Most of its methods rely on that."""

    def __init__(self, site: Path, inventory: Inventory, directory: SiteDirectory) -> None:
        self.site, self.inventory = site, inventory
        self.keys, self.trials = Keyring(site), TrialRecords(site)
        self.finder, self.link = directory.finder, directory.link
        nodes = (EUI64.parse(board.eui64) for board in inventory.in_use)
        self.boards: dict[EUI64, list[Found[Status]]] = {node: [] for node in nodes}
        """These are the daemons that answer for each listed or heard node, the most advanced first."""
        self.errors: dict[EUI64, str] = {}
        self._slots = asyncio.Semaphore(_MAX_OPEN_REQUESTS)

    @property
    def missing(self) -> list[EUI64]:
        return [node for node, daemons in self.boards.items() if not daemons]

    @property
    def statuses(self) -> dict[EUI64, Status]:
        return {node: daemons[0].answer for node, daemons in self.boards.items() if daemons}

    @property
    def warnings(self) -> list[str]:
        warnings = {node: status["warning"] for node, status in self.statuses.items()}
        return [f"{self.inventory.name_of(node)}: {text}" for node, text in warnings.items() if text]

    @property
    def waiting(self) -> list[WaitingRobot]:
        """List the robots that are waiting for a start, but for those that are revoked."""
        heard = []
        for node, daemons in self.boards.items():
            for daemon in daemons:
                heard += waiting_at(node, daemon.answer.get("waiting", ()), now_s=0)
        revoked = {robot.number for robot in self.inventory.robot if robot.revoked}
        return [each for each in still_waiting(heard) if each.robot not in revoked]

    @property
    def newest_trial(self) -> int:
        return max(1, self.trials.newest or 1, *(status["trial"] for status in self.statuses.values()))

    @property
    def stray_trials(self) -> set[int]:
        """Return the trials that nodes hold although nobody has started them, as a robot's `--trial` causes."""
        newest = self.newest_trial
        return {trial for status in self.statuses.values() for trial in status["trials"] if trial > newest}

    @property
    def next_trial(self) -> int:
        """Return the number of the next trial. It must begin empty and not stopped, so stray ones are skipped."""
        strays = self.stray_trials
        return next(trial for trial in count(self.newest_trial + 1) if trial not in strays)

    @property
    def nodes_with_stale_keys(self) -> list[EUI64]:
        """List the nodes that do not admit exactly the inventory's robots."""
        expected = fingerprint(self.keys.robot_keys(self.inventory))
        return [node for node, status in self.statuses.items() if status["robot_keys"] != expected]

    def why_unconfirmed(self, *nodes: EUI64) -> str:
        reasons = {self.inventory.name_of(node): self.errors.get(node, "no answer") for node in nodes}
        return "; ".join(f"{name} did not confirm: {reason}" for name, reason in reasons.items())

    async def survey(self) -> None:
        """Find every board and ask for its status."""
        found = await self._search_and_ask(self._inspect)
        for daemon in sorted(found, key=lambda each: (-each.answer["trial"], -each.answer["visits"])):
            known = self.boards.setdefault(daemon.node, [])
            # One daemon may answer at two addresses.
            if all(daemon.answer["instance"] != other.answer["instance"] for other in known):
                known.append(daemon)

    async def halt(self) -> set[EUI64]:
        """Stop every trial, and return the nodes that confirm. It needs no survey, so a dead board delays no other."""
        newest = self.trials.newest

        async def halt_at(node: EUI64, route: str) -> Routing | None:
            try:
                return await self.link.request(route, {"op": "halt", "node": node, "trial": newest})
            except UnknownRequestError:  # a release before 0.4 stops one trial at a time
                reply = None
                if status := await self._inspect(node, route):
                    for trial in {newest or 1, status["trial"], *status["trials"][-_MAX_OLD_TRIALS:]}:
                        reply = await self.link.request(route, {"op": "stop", "node": node, "trial": trial})
                return reply

        return {each.node for each in await self._search_and_ask(halt_at)}

    async def ask_all(self, op: str, nodes: set[EUI64] | None = None, **fields: Any) -> dict[EUI64, Any]:
        """Send a request to every surveyed daemon of these nodes, or of all. Return each node's first confirmation.

        A field that differs from node to node is given as a function of the node.
        """

        async def ask(daemon: Found[Status]) -> tuple[EUI64, Any]:
            node = daemon.node
            request: Any = {"op": op, "node": node}
            for key, value in fields.items():
                request[key] = value(node) if callable(value) else value
            return node, await self._catch_refusal(node, self.link.request(daemon.route, request))

        asked = [daemons for node, daemons in self.boards.items() if nodes is None or node in nodes]
        answers = await asyncio.gather(*(ask(daemon) for daemons in asked for daemon in daemons))
        return {node: answer for node, answer in reversed(answers) if answer}

    async def _inspect(self, node: EUI64, route: str) -> Status | None:
        return await self.link.request(route, {"op": "inspect", "node": node})

    async def _search_and_ask(self, ask: Callable[..., Awaitable[_Answer | None]]) -> list[Found[_Answer]]:
        """Call `ask(node, route)` for each address that turns up, until all nodes have answered or time is up."""

        def is_enough(found: list[Found[_Answer]], spent_s: float) -> bool:
            has_listened = spent_s >= _LISTEN_S or not self.inventory.mdns
            return has_listened and self.boards.keys() <= {each.node for each in found} | self.errors.keys()

        async def ask_safely(node: EUI64, route: str) -> _Answer | None:
            return await self._catch_refusal(node, ask(node, route))

        return await self.finder.search(None, ask_safely, is_enough, self.link.patience_s + _LISTEN_S)

    async def _catch_refusal(self, node: EUI64, request: Awaitable[_Answer]) -> _Answer | None:
        """Await a request, and note a refusal in `errors`, so that it does not hide the other boards' answers."""
        async with self._slots:
            try:
                return await request
            except NodeError as error:
                self.errors[node] = str(error)
                return None


@asynccontextmanager
async def operate(site: Path, deadline_s: float) -> AsyncIterator[Operator]:
    """Connect to a site as its operator. `deadline_s` is how long one board may take over one request."""
    inventory = InventoryFile(site).read()
    if len(inventory.node) > 30:
        raise_descriptor_limit()
    tries = max(1, round(deadline_s))  # about one a second
    bundle, connections = site / "bundles" / OPERATOR, 32 + len(inventory.node)
    async with open_site(
        bundle, timeout_s=deadline_s / tries, tries=tries, connections=connections, eager=False
    ) as directory:
        yield Operator(site, inventory, directory)
