"""A faulty transport wraps any network, and loses, repeats and delays messages. A loss costs no real time."""

from collections import defaultdict

from node_daemon.protocol.messages import Reply
from sim_harness.faults.schedule import FaultSchedule
from sim_harness.world.network import Network

MESSAGE_KINDS = ("drop", "duplicate", "delay", "restart", "dead-nodes")


class FaultyTransport:
    def __init__(self, network: Network, faults: FaultSchedule) -> None:
        self.exchanged_bytes = 0
        self._network = network
        self._faults = faults
        self._node_at: dict[str, int] = {}
        self._late_requests: defaultdict[int, list[tuple[str, int, bytes]]] = defaultdict(list)
        self._late_reply: tuple[int, Reply] | None = None

    async def exchange(self, address: str, request_id: int, frame: bytes, timeout_s: float) -> Reply | None:
        """Send a request and return its reply, or None if a fault has lost or delayed either of them."""
        if address not in self._node_at:
            self._node_at = {each: node for node, each in self._network.addresses.items()}
        node = self._node_at[address]
        if node in self._faults.dead:
            return None
        await self._deliver_late_requests(node)
        reply = None
        if self._strikes("delay", node):
            self._late_requests[node].append(("delay", request_id, frame))
        elif not self._strikes("drop", node):
            if self._strikes("duplicate", node):
                self._late_requests[node].append(("duplicate", request_id, frame))
            reply = await self._serve(node, request_id, frame)

        late, self._late_reply = self._late_reply, None
        if late and late[0] == request_id:  # the answer to the previous try, which comes first
            return late[1]
        if reply and self._strikes("delay", node):
            self._late_reply = request_id, reply
            return None
        return None if reply and self._strikes("drop", node) else reply

    async def pause(self, seconds: float) -> None:
        await self._network.link.transport.pause(seconds)

    async def _serve(self, node: int, request_id: int, frame: bytes) -> Reply | None:
        """Deliver a frame and return the reply. A node whose restart is due crashes instead of replying."""
        faults = self._faults
        if node not in faults.restarts or faults.restarts[node] > faults.step:
            return await self._network.deliver(node, request_id, frame)
        del faults.restarts[node]
        if faults.pick("restart", ("before the commit", "before the reply")) == "before the reply":
            await self._network.deliver(node, request_id, frame)
        await self._network.restart(node, wipe=False)
        faults.record("restart", node)
        return None

    async def _deliver_late_requests(self, node: int) -> None:
        """Deliver each delayed or repeated request now or keep it for later, at random, so they also change order."""
        strays, self._late_requests[node] = self._late_requests[node], []
        for kind, request_id, frame in strays:
            if self._faults.pick(kind, (True, False)):
                await self._serve(node, request_id, frame)
            else:
                self._late_requests[node].append((kind, request_id, frame))

    def _strikes(self, kind: str, node: int) -> bool:
        """Draw whether a fault of this kind hits a message, and record it if so."""
        if struck := self._faults.chance(kind):
            self._faults.record(kind, node)
        return struck
