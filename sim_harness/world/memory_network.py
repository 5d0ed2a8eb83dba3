"""The `memory` engine's network has real nodes and real frames, with function calls for sockets."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import cast

import msgpack

from agent_client.link import Link, NodeError, RobotLink
from node_daemon.memory import Memory
from node_daemon.node import Node, Outgoing
from node_daemon.protocol.codec import encode
from node_daemon.protocol.messages import Arrive, Depart, Mouths, Reply, Routing
from sim_harness.mazes.layout import node_eui64
from sim_harness.world.network import Network


class MemoryTransport:
    """This transport hands frames straight to the nodes. Its time passes only while a robot waits."""

    def __init__(self, checks_frames: bool) -> None:
        """Unless it `checks_frames`, the nodes skip their checks of a request's form, which this process has made."""
        self.nodes: dict[str, Node] = {}
        self.exchanged_bytes = 0
        self._checks_frames = checks_frames
        self._now_s = 0.0

    async def exchange(self, address: str, request_id: int, frame: bytes, timeout_s: float) -> Reply | None:
        """Give the node a frame, and let time pass until it answers. Return None if that takes too long."""
        node = self.nodes[address]
        deadline_s = self._now_s + timeout_s
        outgoing: Outgoing = []
        if self._checks_frames:
            outgoing = node.receive(b"robots", frame, self._now_s)
        else:
            for _, reply_id, answer in node.answer(
                b"robots", request_id, msgpack.unpackb(frame), self._now_s
            ):
                if reply_id == request_id:
                    return _detached(answer)
        self.exchanged_bytes += len(frame)
        while True:
            for _, reply_frame in outgoing:
                self.exchanged_bytes += len(reply_frame)
                reply = msgpack.unpackb(reply_frame)  # unchecked, since this very process has made it
                if reply.pop("id") == request_id:
                    del reply["v"]
                    return cast(Reply, reply)
            if node.wake_at_s is None or node.wake_at_s > deadline_s:
                self._now_s = deadline_s
                return None
            self._now_s = max(self._now_s, node.wake_at_s)
            outgoing = node.tick(self._now_s)

    async def pause(self, seconds: float) -> None:
        self._now_s += seconds


def _detached(reply: Reply) -> Reply:
    """Give a reply lists of its own, since the node's change with its next departure."""
    if reply["op"] == "routing":
        reply["exits"], reply["n"], reply["gamma"] = reply["exits"][:], reply["n"][:], reply["gamma"][:]
        reply["marks"] = {name: values[:] for name, values in reply["marks"].items()}
        reply["node_marks"] = reply["node_marks"].copy()
    return reply


class DirectLink:
    """This link serves robots that take turns and lose no message. It makes frames only to count their bytes."""

    def __init__(self, transport: MemoryTransport) -> None:
        self._transport = transport
        self._ids = count()

    async def request(self, address: str, request: Arrive | Depart, /) -> Routing:
        request_id = next(self._ids)
        ((_, _, reply),) = self._transport.nodes[address].answer(b"robots", request_id, request, 0)
        self._transport.exchanged_bytes += len(encode(request_id, request)) + len(encode(request_id, reply))
        if reply["op"] != "routing":
            raise NodeError(f"the node at {address} refused: {reply.get('reason')}")
        return reply


class MemoryLink:
    """This link goes straight to each node's memory. It suits the same robots, if nobody counts bytes."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes

    async def request(self, address: str, request: Arrive | Depart, /) -> Routing:
        memory = self._nodes[address].memory
        trial = memory.trial(memory.current_trial)
        if request["op"] == "depart":
            memory.count_departure(trial, request)
        return trial.routing(memory.node)


class MemoryNetwork(Network):
    def __init__(self, mouths: Mapping[int, Mouths] | None = None, counts_bytes: bool = True) -> None:
        """Make a network without nodes. Unless it `counts_bytes`, it takes short cuts round the messages."""
        self._counts_bytes = counts_bytes
        self._mouths = mouths or {}
        self._transport = MemoryTransport(checks_frames=counts_bytes)
        super().__init__(Link(self._transport))

    def fastest_link(self) -> RobotLink:
        return DirectLink(self._transport) if self._counts_bytes else MemoryLink(self._transport.nodes)

    async def read(self, node: int) -> Routing:
        if self._mouths:  # which only the node itself adds
            return await super().read(node)
        memory = self._transport.nodes[self.addresses[node]].memory
        return memory.trial(memory.current_trial).routing(memory.node)

    async def start(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            address = self.addresses[node] = f"memory://{node}"
            self._transport.nodes[address] = Node(Memory(node_eui64(node)), mouths=self._mouths.get(node))

    async def restart(self, node: int, wipe: bool) -> None:
        address = self.addresses[node]
        memory = Memory(node_eui64(node)) if wipe else self._transport.nodes[address].memory
        self._transport.nodes[address] = Node(memory, mouths=self._mouths.get(node))
