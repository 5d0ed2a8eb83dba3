"""Keeping a robot in the right trial, and a spare board too. A spare knows nothing of a trial that began without it."""

from agent_client.link import Link
from node_daemon.protocol.messages import Arrive, Depart, Routing


class TrialLink:
    """A robot's first node may be a spare. So it moves on to a later trial, until two nodes have agreed on one."""

    def __init__(self, link: Link, is_sure: bool) -> None:
        self._link, self._is_sure = link, is_sure
        self._agreed: set[bytes] = set()
        self._notice: tuple[int, bytes] | None = None

    async def request(self, address: str, request: Arrive | Depart) -> Routing | None:
        answer = await self._link.request(address, request)
        return (
            await self._settle(address, request, answer) if answer and request["op"] == "arrive" else answer
        )

    async def _settle(self, address: str, arrive: Arrive, routing: Routing) -> Routing | None:
        trial, current = routing["trial"], routing.get("current", routing["trial"])
        if current > trial and not self._is_sure:
            self._agreed.clear()
            return await self.request(address, {**arrive, "trial": current})
        if "notice" in routing:
            self._notice = trial, routing["notice"]
        if current == trial > 1:  # trial 1 is where a node is before it has heard of any
            self._agreed.add(routing["node"])
            self._is_sure |= len(self._agreed) > 1
        if current < trial and self._notice and self._notice[0] == trial:
            return await self._link.request(
                address, {"op": "remind", "node": routing["node"], "trial": trial, "notice": self._notice[1]}
            )
        return routing
