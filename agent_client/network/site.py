"""A robot reaches a deployed site through its bundle, and a directory that finds the site's nodes."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from agent_client.discovery import Located
from agent_client.link import Link, NodeError
from agent_client.network.mdns import Candidate
from agent_client.network.node_finder import Finder, Found
from agent_client.zmq_transport import ZmqTransport
from node_daemon.protocol.errors import InputError, path_errors_as_input_errors, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import MAX_REASON_LETTERS, Pong, Quit
from node_daemon.protocol.site import RobotBundle, parse_settings

_MIN_LISTEN_S, _MAX_LISTEN_S = 1.5, 4.5  # for the nodes in short range
_SILENT_NODE_S = 0.7  # for a node that did not answer last time
_SILENT_NETWORK_S = 3.0  # for any other, while the last one did not answer
_LOYAL_S = 2.0  # before trying another board of the same node, so that all robots keep to one


class SiteDirectory:
    def __init__(self, folder: Path, transport: ZmqTransport, link: Link, short_range: bool) -> None:
        self.link = link
        self.bundle = parse_settings(RobotBundle, (folder / "robot.json").read_bytes(), folder / "robot.json")
        self.finder = Finder(folder, self.bundle, transport)
        self.opened_s = time.monotonic()
        self.trials_taken: set[int] = set()
        self._short_range = short_range
        self._tags = self.bundle.tag_table()
        self._addresses: dict[EUI64, str] = {}  # where each last answered
        self._silent: set[EUI64] = set()
        self._last_was_silent = False
        self._last_met: tuple[EUI64, str] | None = None  # the node that last answered, and its endpoint

    def has_tag(self, tag: str) -> bool:
        return self._tags.find(tag) is not None

    def knows(self, tag: str) -> bool:
        """Tell whether the tag names a node that the bundle lists."""
        return any(str(self.identify(tag)) == node.eui64 for node in self.bundle.nodes)

    def name_of(self, node: bytes) -> str:
        """Return the first of a node's tags, which is the name on its label, or else its EUI-64."""
        eui64 = node.hex(":")
        return next((each.tags[0] for each in self.bundle.nodes if each.eui64 == eui64 and each.tags), eui64)

    def usual_tag(self, tag: str) -> str:
        """Return the name of the node that has this tag among its several. A tag of no node stays as it is."""
        node = self.identify(tag)
        return self.name_of(node) if node else tag

    def identify(self, tag: str) -> EUI64 | None:
        """Return the node that the tag names, or None, as at a junction where no board stands."""
        try:
            return EUI64.parse(self._tags.find(tag) or tag)
        except InputError:
            return None

    async def locate(self, tag: str | None) -> Located:
        """Return the tag's node, and an address at which it has just answered."""
        if tag is None and self._short_range:
            return await self._only_node_in_range()
        node = None if tag is None else self.identify(tag)
        return Located(node, await self._reach(node) if node else None)

    async def _reach(self, node: EUI64) -> str | None:
        """Return an endpoint at which the node answers a ping, preferring the board that answered last time."""
        usual = self._addresses.get(node)
        was_silent = node in self._silent
        patience_s = self.link.patience_s
        if was_silent:
            patience_s = min(patience_s, _SILENT_NODE_S)
        elif self._last_was_silent:
            patience_s = min(patience_s, _SILENT_NETWORK_S)

        def may_try(candidate: Candidate, spent_s: float) -> bool:
            is_preferred = candidate.address == usual if usual else not candidate.is_renamed
            return is_preferred or was_silent or spent_s >= _LOYAL_S

        likely = [Candidate(node, usual, is_renamed=False)] if usual else []
        found = await self.finder.search(
            node, self._ping, lambda found, _: bool(found), patience_s, may_try, likely
        )
        self._last_was_silent = not found
        if not found:
            self._silent.add(node)
            return None
        self._silent.discard(node)
        self._addresses[node] = found[0].address
        self._last_met = node, found[0].route
        return found[0].route

    async def _only_node_in_range(self) -> Located:
        def has_heard_one(found: list[Found[Pong]], spent_s: float) -> bool:
            return spent_s >= _MIN_LISTEN_S and len({each.node for each in found}) == 1

        found = await self.finder.search(None, self._ping, has_heard_one, _MAX_LISTEN_S)
        names = sorted({str(each.node) for each in found})
        if len(names) > 1:
            raise NodeError(
                f"several nodes answer here ({', '.join(names)}), and the robot will not guess; give it tags"
            )
        if not found:
            return Located(None, None)
        self._last_met = found[0].node, found[0].route
        return Located(*self._last_met)

    async def quit(self, run: int, reason: str, at: tuple[EUI64, str] | None = None) -> None:
        """Tell a node why the robot has halted, by default the last that answered. The robot learns nothing from it."""
        if met := at or self._last_met:
            node, endpoint = met
            reason = printable(reason)[:MAX_REASON_LETTERS]
            request = Quit(op="quit", node=node, robot=self.bundle.number, run=run, reason=reason)
            with suppress(NodeError):  # a node before release 0.7 refuses
                await self.link.request(endpoint, request)

    async def _ping(self, node: EUI64, endpoint: str) -> Pong | None:
        return await self.link.request(endpoint, {"op": "ping", "node": node})


@asynccontextmanager
async def open_site(
    bundle: Path | str,
    *,
    short_range: bool = False,
    timeout_s: float = 1.0,
    tries: int = 8,
    connections: int = 32,
    eager: bool = True,
) -> AsyncIterator[SiteDirectory]:
    """Open the site of this bundle. With `short_range`, a robot that reads no tag takes the only node that answers.

    A program that asks many nodes at once should not be `eager`, which waits a moment for each answer.
    """
    async with ZmqTransport(connections, eager) as transport:
        with path_errors_as_input_errors():
            directory = SiteDirectory(Path(bundle), transport, Link(transport, timeout_s, tries), short_range)
        try:
            yield directory
        finally:
            await directory.finder.mdns.close()
