"""The operator's requests to all boards at once, each with a deadline."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from agent_client.link import NodeError, UnknownRequestError
from agent_client.network.node_finder import Found
from agent_client.network.site import SiteDirectory, open_site
from deploy.fleet.control.waiting_robots import Waiting, heard_at, still_waiting
from deploy.fleet.site.inventory import OPERATOR, Inventory, InventoryFile
from deploy.fleet.site.keys import Keyring
from deploy.fleet.site.trial_records import Trials
from node_daemon.protocol.errors import WaycairnError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing, Status
from node_daemon.protocol.site import fingerprint
from sim_harness.system.open_file_limit import raise_descriptor_limit

_AT_ONCE = 1000
_LISTEN_S = 2.0  # for boards that are not listed, and for second ones of a node
_OLD_TRIALS = 16
_Answer = TypeVar("_Answer")


class Operator:
    def __init__(self, site: Path, inventory: Inventory, directory: SiteDirectory) -> None:
        self.inventory, self.keys, self.trials = inventory, Keyring(site), Trials(site)
        self.boards: dict[EUI64, list[Found[Status]]] = {
            EUI64.parse(each.eui64): [] for each in inventory.in_use
        }
        """After `survey`: the daemons of every listed or heard node, the one furthest on first."""
        self.errors: dict[EUI64, str] = {}
        self._finder, self.link = directory.finder, directory.link
        self._slots = asyncio.Semaphore(_AT_ONCE)

    @property
    def missing(self) -> list[EUI64]:
        return [node for node, daemons in self.boards.items() if not daemons]

    @property
    def statuses(self) -> dict[EUI64, Status]:
        return {node: daemons[0].answer for node, daemons in self.boards.items() if daemons}

    @property
    def newest_trial(self) -> int:
        return max(self.trials.newest or 1, *(status["trial"] for status in self.statuses.values()), 1)

    @property
    def warnings(self) -> list[str]:
        return [
            f"{self.names([node])}: {each['warning']}"
            for node, each in self.statuses.items()
            if each["warning"]
        ]

    @property
    def waiting(self) -> list[Waiting]:
        daemons = [daemon for found in self.boards.values() for daemon in found]
        heard = [
            each for daemon in daemons for each in heard_at(daemon.node, daemon.answer.get("waiting", ()), 0)
        ]
        revoked = {robot.number for robot in self.inventory.robot if robot.revoked}
        return [each for each in still_waiting(heard) if each.robot not in revoked]

    @property
    def stray_trials(self) -> list[int]:
        """List the trials that nobody has started, and that nodes hold all the same, as a robot's `--trial` makes."""
        newest = self.newest_trial
        return sorted(
            {trial for status in self.statuses.values() for trial in status["trials"] if trial > newest}
        )

    @property
    def next_trial(self) -> int:
        """A trial must begin empty and not stopped, so the stray ones are passed over."""
        strays = set(self.stray_trials)
        return next(trial for trial in count(self.newest_trial + 1) if trial not in strays)

    @property
    def with_other_robot_keys(self) -> list[EUI64]:
        """List the nodes that do not admit just the inventory's robots."""
        expected = fingerprint(self.keys.robot_keys(self.inventory))
        return [node for node, status in self.statuses.items() if status["robot_keys"] != expected]

    def robot_name(self, number: int) -> str:
        return next(
            (robot.name for robot in self.inventory.robot if robot.number == number), f"robot {number}"
        )

    def names(self, nodes: Iterable[EUI64]) -> str:
        return ", ".join(map(self.inventory.name_of, nodes))

    def excuses(self, nodes: Iterable[EUI64]) -> str:
        return "; ".join(
            f"{self.names([node])} did not confirm: {self.errors.get(node, 'no answer')}" for node in nodes
        )

    async def find(self, take: Callable[[EUI64, str], Awaitable[None]], seconds: float) -> None:
        """Offer each address that is listed or heard of in this time, with its route."""
        await self._finder.search(None, take, lambda *_: False, seconds)

    async def survey(self) -> None:
        found = await self._everywhere(
            lambda node, route: self.link.request(route, {"op": "inspect", "node": node})
        )
        for each in sorted(found, key=lambda each: (-each.answer["trial"], -each.answer["visits"])):
            daemons = self.boards.setdefault(each.node, [])
            if all(
                each.answer["instance"] != other.answer["instance"] for other in daemons
            ):  # else a second address
                daemons.append(each)

    async def halt(self) -> set[EUI64]:
        """Stop every trial. It needs no survey, so that a dead board delays no other."""

        async def halt_at(node: EUI64, route: str) -> Routing | None:
            try:
                return await self.link.request(route, {"op": "halt", "node": node, "trial": newest})
            except UnknownRequestError:  # a release before 0.4 stops one trial at a time
                status, reply = await self.link.request(route, {"op": "inspect", "node": node}), None
                for trial in (
                    {newest or 1, status["trial"], *status["trials"][-_OLD_TRIALS:]} if status else ()
                ):
                    reply = await self.link.request(route, {"op": "stop", "node": node, "trial": trial})
                return reply

        newest = self.trials.newest
        return {each.node for each in await self._everywhere(halt_at)}

    async def read(self, trial: int) -> dict[EUI64, Routing]:
        return await self.ask_all(lambda node: {"op": "read", "node": node, "trial": trial})

    async def forget(self, trial: int, collected: Mapping[str, int]) -> dict[EUI64, Routing]:
        """Nowhere, if any node may hold visits that `collected` lacks: the trial could never be collected whole."""
        nodes = await self.read(trial)
        if unread := [node for node, daemons in self.boards.items() if node not in nodes or len(daemons) > 1]:
            raise WaycairnError(
                f"nothing was forgotten: {self.names(unread)} could not be read. Every board must answer, and only "
                "once; take one that is gone for good out of the inventory"
            )
        for node, held in nodes.items():
            if (more := held["revision"] - collected.get(str(node), 0)) > 0:
                reason = f"{self.names([node])} holds {more} visits that the run folder lacks"
                raise WaycairnError(f"nothing was forgotten: {reason}; collect trial {trial} again")
        return await self.ask_all(lambda node: {"op": "forget", "node": node, "trial": trial})

    async def ask_all(
        self, request_to: Callable[..., Any], nodes: Collection[EUI64] | None = None
    ) -> dict[EUI64, Any]:
        """Every daemon of the survey is asked. For each node, the answer of the first that confirms."""
        daemons = [
            each for node, found in self.boards.items() if nodes is None or node in nodes for each in found
        ]
        answers = await asyncio.gather(
            *(
                self._guarded(each.node, self.link.request(each.route, request_to(each.node)))
                for each in daemons
            )
        )
        return {
            each.node: answer for each, answer in zip(daemons[::-1], answers[::-1], strict=True) if answer
        }

    async def _everywhere(
        self, ask: Callable[[EUI64, str], Awaitable[_Answer | None]]
    ) -> list[Found[_Answer]]:
        def is_enough(found: list[Found[_Answer]], spent_s: float) -> bool:
            has_listened = spent_s >= _LISTEN_S or not self.inventory.mdns
            return has_listened and self.boards.keys() <= {each.node for each in found} | self.errors.keys()

        async def guarded(node: EUI64, route: str) -> _Answer | None:
            return await self._guarded(node, ask(node, route))

        return await self._finder.search(None, guarded, is_enough, self.link.patience_s + _LISTEN_S)

    async def _guarded(self, node: EUI64, request: Awaitable[_Answer]) -> _Answer | None:
        """One board's refusal must not hide the others' answers."""
        async with self._slots:
            try:
                return await request
            except NodeError as error:
                self.errors[node] = str(error)
                return None


@asynccontextmanager
async def operate(site: Path, deadline_s: float) -> AsyncIterator[Operator]:
    """`deadline_s` is how long one board may take over one request."""
    inventory = InventoryFile(site).read()
    if len(inventory.node) > 30:
        raise_descriptor_limit()
    tries = max(1, round(deadline_s))
    bundle, connections = site / "bundles" / OPERATOR, 32 + len(inventory.node)
    async with open_site(
        bundle, timeout_s=deadline_s / tries, tries=tries, connections=connections, eager=False
    ) as directory:
        yield Operator(site, inventory, directory)
