"""A spare board knows nothing of a trial that began without it. Here robot and spare are kept in the right trial."""

from agent_client.link import Link
from node_daemon.protocol.messages import Arrive, Depart, Remind, Routing


class TrialLink:
    """This link moves a robot on to a later trial until two nodes have agreed on one, since its first may be a spare.

    It also passes the operator's notice of the trial on to a node that has missed it.
    """

    def __init__(self, link: Link, is_sure: bool) -> None:
        self._link = link
        self._is_sure = is_sure  # of the robot's trial
        self._agreed: set[bytes] = set()
        self._notice: tuple[int, bytes] | None = None  # a trial, and its notice

    async def request(self, address: str, request: Arrive | Depart) -> Routing | None:
        routing = await self._link.request(address, request)
        if not routing or request["op"] != "arrive":
            return routing
        trial = routing["trial"]
        nodes_trial = routing.get("current", trial)
        if nodes_trial > trial and not self._is_sure:
            self._agreed.clear()
            return await self.request(address, {**request, "trial": nodes_trial})
        if "notice" in routing:
            self._notice = trial, routing["notice"]
        if nodes_trial == trial and trial > 1:  # trial 1 is where a node is before it has heard of any
            self._agreed.add(routing["node"])
            if len(self._agreed) > 1:
                self._is_sure = True
        if nodes_trial < trial and self._notice and self._notice[0] == trial:
            reminder = Remind(op="remind", node=routing["node"], trial=trial, notice=self._notice[1])
            return await self._link.request(address, reminder)
        return routing
