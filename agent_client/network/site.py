"""A deployed site as a robot reaches it: its bundle, and the directory of its nodes."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from agent_client.discovery import Located
from agent_client.link import Link, NodeError
from agent_client.network.mdns import Heard
from agent_client.network.node_finder import Finder
from agent_client.zmq_transport import ZmqTransport
from node_daemon.protocol.errors import InputError, bad_paths, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import MAX_REASON_LETTERS, Pong
from node_daemon.protocol.site import RobotBundle, parse_settings

_LISTEN_S = 1.5
_LISTENS = 3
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
        self._tags = {_plain(tag): EUI64.parse(node.eui64) for node in self.bundle.nodes for tag in node.tags}
        self._addresses: dict[EUI64, str] = {}  # where each last answered
        self._silent: set[EUI64] = set()
        self._last_was_silent = False
        self._last_met: tuple[EUI64, str] | None = None

    def has_tag(self, tag: str) -> bool:
        return _plain(tag) in self._tags

    def knows(self, tag: str) -> bool:
        """Whether it names a node that the bundle lists."""
        return any(str(self.identify(tag)) == node.eui64 for node in self.bundle.nodes)

    def name_of(self, node: bytes) -> str:
        """Give the first of a node's tags, which is the name on its label, or else its EUI-64."""
        written = node.hex(":")
        return next(
            (each.tags[0] for each in self.bundle.nodes if each.eui64 == written and each.tags), written
        )

    def identify(self, tag: str) -> EUI64 | None:
        """None for a tag that names no node, such as a junction where no board stands."""
        try:
            return self._tags.get(_plain(tag)) or EUI64.parse(tag)
        except InputError:
            return None

    async def locate(self, tag: str | None) -> Located:
        """The address is one that has just answered."""
        if tag is None and self._short_range:
            return await self._only_node_in_range()
        node = None if tag is None else self.identify(tag)
        return Located(node, await self._reach(node) if node else None)

    async def _reach(self, node: EUI64) -> str | None:
        usual, was_silent = self._addresses.get(node), node in self._silent
        patience_s = _SILENT_NODE_S if was_silent else _SILENT_NETWORK_S if self._last_was_silent else None

        def may_try(heard: Heard, spent_s: float) -> bool:
            return (
                was_silent
                or spent_s >= _LOYAL_S
                or (heard.address == usual if usual else not heard.is_renamed)
            )

        found = await self.finder.search(
            node,
            self._ping,
            lambda found, _: bool(found),
            min(patience_s or self.link.patience_s, self.link.patience_s),
            may_try,
            [Heard(node, usual, False)] if usual else [],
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
        found = await self.finder.search(
            None,
            self._ping,
            lambda found, spent_s: spent_s >= _LISTEN_S and len({each.node for each in found}) == 1,
            _LISTENS * _LISTEN_S,
        )
        if len(nodes := {each.node for each in found}) > 1:
            names = ", ".join(sorted(map(str, nodes)))
            raise NodeError(
                f"several nodes answer here ({names}), and the robot will not guess; give it tags"
            )
        if not found:
            return Located(None, None)
        self._last_met = found[0].node, found[0].route
        return Located(*self._last_met)

    async def quit(self, run: int, reason: str) -> None:
        """Tell the last node that answered why the robot has halted. The robot learns nothing from it."""
        if self._last_met:
            node, route = self._last_met
            words = printable(reason)[:MAX_REASON_LETTERS]
            with suppress(NodeError):  # a node before release 0.7 refuses
                await self.link.request(
                    route,
                    {"op": "quit", "node": node, "robot": self.bundle.number, "run": run, "reason": words},
                )

    async def _ping(self, node: EUI64, route: str) -> Pong | None:
        return await self.link.request(route, {"op": "ping", "node": node})


def _plain(tag: str) -> str:
    return "".join(tag.lower().split())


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
    """With `short_range`, a robot that reads no tag takes the only node that answers.

    A program that asks many nodes at once should not be `eager`, which waits a moment for each answer.
    """
    async with ZmqTransport(connections, eager) as transport:
        with bad_paths():
            directory = SiteDirectory(Path(bundle), transport, Link(transport, timeout_s, tries), short_range)
        try:
            yield directory
        finally:
            await directory.finder.close()
