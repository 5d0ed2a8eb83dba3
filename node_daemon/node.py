"""A node's side of the protocol: frames in, frames out. No I/O; the caller supplies the time.

One robot at a time holds the turn, from its arrival until it departs or the turn expires. A departure counts
at most once, and is acknowledged only after the memory has taken it.
"""

from collections.abc import Callable
from typing import NamedTuple

from node_daemon.access import Access
from node_daemon.memory import Memory, Trial
from node_daemon.protocol.codec import decode_request, encode
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Arrive, Depart, Request, Status
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.site import fingerprint

TURN_S = 0.5
MAX_WAITING = 256

Outgoing = list[tuple[bytes, bytes]]  # peer, frame


class _Visit(NamedTuple):
    peer: bytes
    request_id: int
    arrive: Arrive


class Node:
    def __init__(
        self,
        memory: Memory,
        turn_s: float = TURN_S,
        on_refusal: Callable[[EUI64, ProtocolError], None] | None = None,
        access: Access | None = None,
        instance: int = 0,
    ) -> None:
        """Without `access`, everybody who can reach the node is an operator."""
        self.memory = memory
        self.access = access
        self._instance = instance
        self._turn_s = turn_s
        self._on_refusal = on_refusal
        self._holder: tuple[int, int, int] | None = None  # robot, run, seq
        self._turn_ends_s = 0.0
        self._waiting: dict[tuple[int, int], _Visit] = {}  # by robot and run, oldest first

    @property
    def wake_at_s(self) -> float | None:
        """When `tick` will have something to do."""
        return self._turn_ends_s if self._waiting else None

    def receive(self, peer: bytes, frame: bytes, now_s: float, key: str = "") -> Outgoing:
        request_id = None
        try:
            request_id, request = decode_request(frame)
            if self.access:
                self.access.check(key, request["op"], self.memory.revoked)
            outgoing = self._serve(peer, request_id, request)
        except ProtocolError as error:
            outgoing = self.refuse(peer, error, request_id)
        return outgoing + self.tick(now_s) if self._waiting else outgoing

    def tick(self, now_s: float) -> Outgoing:
        """Give a free or expired turn to the robot that has waited longest."""
        outgoing: Outgoing = []
        while self._waiting and (self._holder is None or now_s >= self._turn_ends_s):
            peer, request_id, arrive = self._waiting.pop(next(iter(self._waiting)))
            try:
                trial = self._trial(arrive["trial"])
                if not self.memory.has_counted(trial, arrive):  # else a late copy, and nobody would depart
                    self._holder = (arrive["robot"], arrive["run"], arrive["seq"])
                    self._turn_ends_s = now_s + self._turn_s
                outgoing += self._answer(peer, request_id, trial)
            except ProtocolError as error:
                outgoing += self.refuse(peer, error, request_id)
        return outgoing

    def refuse(self, peer: bytes, error: ProtocolError, request_id: int | None = None) -> Outgoing:
        if self._on_refusal:
            self._on_refusal(self.memory.node, error)
        reply_to = error.request_id if request_id is None else request_id
        return [(peer, encode(reply_to, {"op": "refused", "code": error.code, "reason": str(error)}))]

    def _serve(self, peer: bytes, request_id: int, request: Request) -> Outgoing:
        if request["node"] is not None and request["node"] != self.memory.node:
            raise ProtocolError(
                "wrong-node", f"this is node {self.memory.node}, not {EUI64(request['node'])}"
            )
        if request["op"] == "arrive":
            return self._arrive(_Visit(peer, request_id, request))
        if request["op"] == "ping":
            return [(peer, encode(request_id, {"op": "pong", "node": self.memory.node}))]
        if request["op"] == "revoke" or request["op"] == "inspect":
            if request["op"] == "revoke":
                self.memory.revoke(request["key"])
            return [(peer, encode(request_id, self._status()))]
        trial = self._trial(request["trial"])
        if request["op"] == "depart":
            self._depart(trial, request)
        elif request["op"] == "begin":
            if trial.number < self.memory.current_trial:
                reason = f"trial {trial.number} is older than the current trial, {self.memory.current_trial}"
                raise ProtocolError("old-trial", reason)
            self.memory.begin(trial, request["goal"])
        elif request["op"] == "stop":
            self.memory.stop(trial)
        return self._answer(peer, request_id, trial)

    def _arrive(self, visit: _Visit) -> Outgoing:
        arrive = visit.arrive
        robot = (arrive["robot"], arrive["run"])
        if self._holder is not None and self._holder[:2] == robot:
            if arrive["seq"] <= self._holder[2]:  # a retry: answer again, but do not lengthen the turn
                return self._answer(visit.peer, visit.request_id, self._trial(arrive["trial"]))
            self._holder = None  # its last departure was lost
        earlier = self._waiting.get(robot)
        if earlier is None and len(self._waiting) >= MAX_WAITING:
            raise ProtocolError("busy", f"{MAX_WAITING} robots are already waiting for their turn")
        if earlier is None or earlier.arrive["seq"] <= arrive["seq"]:
            self._waiting[robot] = visit  # a retry keeps its place
        return []

    def _depart(self, trial: Trial, depart: Depart) -> None:
        robot = (depart["robot"], depart["run"])
        if not self.memory.has_counted(trial, depart):
            self.memory.count(trial, depart, trial.plan(depart))
        if self._holder == (*robot, depart["seq"]):
            self._holder = None
        if robot in self._waiting and self._waiting[robot].arrive["seq"] <= depart["seq"]:
            del self._waiting[robot]  # it gave up waiting and left

    def _status(self) -> Status:
        trial = self._trial(None)
        return {
            "op": "status",
            "node": self.memory.node,
            "version": VERSION,
            "instance": self._instance,
            "trial": trial.number,
            "goal": trial.goal,
            "stopped": trial.stopped,
            "visits": trial.revision,
            "robot_keys": fingerprint(self.access.robots - self.memory.revoked if self.access else ()),
        }

    def _trial(self, number: int | None) -> Trial:
        return self.memory.trial(number or self.memory.current_trial)

    def _answer(self, peer: bytes, request_id: int, trial: Trial) -> Outgoing:
        return [(peer, encode(request_id, trial.routing(self.memory.node)))]
