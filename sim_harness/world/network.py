"""A network holds the nodes of a simulated deployment, as robots find and reach them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from agent_client.discovery import Located
from agent_client.link import Link, RobotLink
from node_daemon.protocol.errors import WaycairnError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Begin, Reply, Routing
from sim_harness.mazes.layout import node_eui64, node_number


class Network(ABC):
    """A network is the robots' directory. A node starts when the first robot asks for it, unless started before."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.addresses: dict[int, str] = {}
        self._located: dict[str, Located] = {}  # by tag

    @abstractmethod
    async def start(self, nodes: Iterable[int]) -> None:
        """Bring these nodes up and enter them in `addresses`."""

    @abstractmethod
    async def restart(self, node: int, wipe: bool) -> None:
        """Restart a node as after a crash: it keeps only what it had stored, or with `wipe` nothing."""

    def fastest_link(self) -> RobotLink:
        """Return the fastest link, which suits only a run without an event log or faults of messages."""
        return self.link

    async def deliver(self, node: int, request_id: int, frame: bytes) -> Reply:
        """Send one frame, without retries, and wait as long as any live daemon could need to answer."""
        reply = await self.link.transport.exchange(self.addresses[node], request_id, frame, 60)
        if reply is None:
            raise WaycairnError(f"the daemon of node {node_eui64(node)} does not answer")
        return reply

    async def locate(self, tag: str | None) -> Located:
        """Return the identity and address of the node with this tag, starting it if need be."""
        if tag is None:
            return Located(None, None)
        if tag not in self._located:
            eui64 = EUI64.parse(tag)
            node = node_number(eui64)
            if node not in self.addresses:
                await self.start([node])
            self._located[tag] = Located(eui64, self.addresses[node])
        return self._located[tag]

    async def tell_goal(self, node: int, is_goal: bool) -> None:
        """Tell a node whether it is the goal, as the operator does, or after a wipe the notice that robots carry."""
        if node not in self.addresses:
            await self.start([node])
        begin: Begin = {"op": "begin", "node": node_eui64(node), "trial": 1, "goal": is_goal}
        await self.link.request(self.addresses[node], begin)

    async def read(self, node: int) -> Routing:
        eui64 = node_eui64(node)
        routing = await self.link.request(self.addresses[node], {"op": "read", "node": eui64, "trial": None})
        if routing is None:
            raise WaycairnError(f"the daemon of node {eui64} does not answer")
        return routing
