"""A node's side of the protocol: frames in, frames out. No I/O; the caller supplies the time.

A departure counts at most once, and is acknowledged only after the memory has taken it.
"""

from collections.abc import Callable
from typing import NamedTuple

from node_daemon.access import Access
from node_daemon.memory import Memory
from node_daemon.protocol.codec import decode_request, encode
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import (
    MAX_MESSAGE_BYTES,
    MAX_NOTE_BYTES,
    Depart,
    Halt,
    Reply,
    Request,
    Routing,
    Signal,
    Status,
    Visits,
    Watch,
)
from node_daemon.protocol.notices import names_goal
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.site import fingerprint
from node_daemon.protocol.trial import Trial
from node_daemon.recent_visits import Listing
from node_daemon.start_and_halt import Released, Signals
from node_daemon.turns import TURN_S, Turns, Waiting

Outgoing = list[tuple[bytes, bytes]]  # peer, frame
Replies = list[tuple[bytes, int | None, Reply]]  # peer, the request's id, message
_STOPPED_FOR_GOOD = 16  # of the latest trials, by `halt`
_MAY_WRITE = frozenset({"depart", "begin", "stop", "halt", "forget", "remind", "revoke", "inspect"})
_NO_NEWS = frozenset({"ping", "arrive", "read", "inspect", "watch"})  # for a watcher
_MOST_DEFERRED, _MOST_HELD = 64, 16


class _HeldWatch(NamedTuple):
    request_id: int
    after: int
    until_s: float


class Node:
    def __init__(
        self,
        memory: Memory,
        turn_s: float = TURN_S,
        on_refusal: Callable[[EUI64, ProtocolError], None] | None = None,
        access: Access | None = None,
        instance: int = 0,
    ) -> None:
        """Without `access`, everybody who can reach the node is an operator, and it lists no visits."""
        self.memory = memory
        self.access = access
        self._instance = instance
        self._turns = Turns(turn_s)
        self._on_refusal = on_refusal
        self._signals = Signals()
        self._listing = Listing() if access else None
        self._held: dict[bytes, _HeldWatch] = {}  # by peer
        self.defers_writes = False
        """If this is set, `receive` leaves the requests that may write to `serve_deferred`."""
        self._deferred: dict[
            tuple[bytes, int], tuple[Request, str]
        ] = {}  # by peer and id, so a retry adds none

    @property
    def wake_at_s(self) -> float | None:
        """When `tick` will have something to do."""
        times_s = [watch.until_s for watch in self._held.values()]
        if self._turns.waiting:
            times_s.append(self._turns.ends_s)
        return min(times_s) if times_s else None

    @property
    def has_deferred(self) -> bool:
        return bool(self._deferred)

    @property
    def has_room(self) -> bool:
        return len(self._deferred) < _MOST_DEFERRED

    def receive(self, peer: bytes, frame: bytes, now_s: float, key: str = "") -> Outgoing:
        try:
            request_id, request = decode_request(frame)
        except ProtocolError as error:
            return self.refuse(peer, error) + self.tick(now_s)
        if self.defers_writes and request["op"] in _MAY_WRITE:
            return self._defer(peer, request_id, request, key)
        return _framed(self.answer(peer, request_id, request, now_s, key))

    def _defer(self, peer: bytes, request_id: int, request: Request, key: str) -> Outgoing:
        try:
            self._check(request, key)
        except ProtocolError as error:
            return _framed(self._refusal(peer, request_id, error))
        if request["op"] == "halt":  # it holds from now, and is confirmed once it is stored
            self._signals.halted = True
        self._deferred[peer, request_id] = request, key
        return []

    def serve_deferred(self, now_s: float) -> Outgoing:
        outgoing: Outgoing = []
        for (peer, request_id), (request, key) in self._deferred.items():
            outgoing += _framed(self.answer(peer, request_id, request, now_s, key))
        self._deferred.clear()
        return outgoing

    def tick(self, now_s: float) -> Outgoing:
        """Give a free or expired turn to the next in line, and answer the watchers whose time is up."""
        due = [peer for peer, watch in self._held.items() if watch.until_s <= now_s]
        return _framed(self._pass_turn(now_s) + self._answer_held(due, now_s))

    def refuse(self, peer: bytes, error: ProtocolError) -> Outgoing:
        return _framed(self._refusal(peer, error.request_id, error))

    def answer(self, peer: bytes, request_id: int, request: Request, now_s: float, key: str = "") -> Replies:
        """`receive` without the frames. Routing data in a reply is the node's own, which the next departure changes."""
        try:
            self._check(request, key)
            replies = self._serve(peer, key, request_id, request, now_s)
        except ProtocolError as error:
            replies = self._refusal(peer, request_id, error)
        if self._turns.waiting:
            replies += self._pass_turn(now_s)
        if self._held and request["op"] not in _NO_NEWS:
            replies += self._answer_held(list(self._held), now_s)
        return replies

    def _check(self, request: Request, key: str) -> None:
        if self.access:
            self.access.check(key, request["op"], self.memory.revoked)
        if request["node"] is not None and request["node"] != self.memory.node:
            raise ProtocolError(
                "wrong-node", f"this is node {self.memory.node}, not {EUI64(request['node'])}"
            )

    def _pass_turn(self, now_s: float) -> Replies:
        replies: Replies = []
        while self._turns.waiting and (visit := self._turns.next_up(now_s)):
            try:
                trial = self._trial(visit.arrive["trial"])
                is_late_copy = visit.arrive["seq"] <= self.memory.last_seq(trial, visit.arrive)
                if not is_late_copy:  # for which nobody would depart
                    self._turns.grant(visit, now_s)
                replies.append((visit.peer, visit.request_id, self._routing(trial)))
            except ProtocolError as error:
                replies += self._refusal(visit.peer, visit.request_id, error)
        return replies

    def _refusal(self, peer: bytes, request_id: int | None, error: ProtocolError) -> Replies:
        if self._on_refusal:
            self._on_refusal(self.memory.node, error)
        return [(peer, request_id, {"op": "refused", "code": error.code, "reason": str(error)})]

    def _serve(self, peer: bytes, key: str, request_id: int, request: Request, now_s: float) -> Replies:
        if request["op"] == "arrive" and not self._turns.is_held_by(request):
            self._turns.join(Waiting(peer, key or peer, request_id, request))
            return []
        if request["op"] == "quit":
            self._signals.hear_quit(request)
        if request["op"] == "ping" or request["op"] == "quit":
            return [(peer, request_id, {"op": "pong", "node": self.memory.node})]
        if request["op"] == "revoke" or request["op"] == "inspect":
            if request["op"] == "revoke":
                self.memory.revoke(request["key"])
            return [(peer, request_id, self._status(now_s))]
        if request["op"] == "wait":
            self._signals.hear(request, now_s)
            return [(peer, request_id, self._signal(now_s))]
        if request["op"] == "watch":
            return self._watch(peer, request_id, request, now_s)
        if request["op"] == "halt":
            self._halt(request)
        trial = self._trial(request["trial"])
        if request["op"] == "depart":
            self._count(trial, request, now_s)
        elif request["op"] == "begin":
            if trial.number < self.memory.current_trial:
                reason = f"trial {trial.number} is older than the current trial, {self.memory.current_trial}"
                raise ProtocolError("old-trial", reason)
            self.memory.settle(trial, request["goal"], trial.stopped, trial.number)
            self._signals.halted = False
        elif request["op"] == "release":
            self._signals.released = Released(request, now_s)
        elif request["op"] == "remind":
            is_news = trial.number > self.memory.current_trial
            if (
                is_news
                and self.access
                and names_goal(request["notice"], self.access.secret, request["node"], trial.number)
            ):
                self.memory.settle(trial, True, trial.stopped, trial.number)
        elif request["op"] == "stop":
            self.memory.stop([trial.number])
            trial = self._trial(trial.number)
        elif request["op"] == "forget":
            if trial.number == self.memory.current_trial:
                raise ProtocolError(
                    "old-trial", f"trial {trial.number} is the current one; begin another first"
                )
            self.memory.forget(trial.number)
            trial = Trial(trial.number)
        return [(peer, request_id, self._routing(trial))]

    def _count(self, trial: Trial, depart: Depart, now_s: float) -> None:
        revision = trial.revision
        try:
            self.memory.count(trial, depart)
        finally:
            self._turns.depart(depart)
            self._signals.leave(depart["robot"], depart["run"])
        if self._listing and trial.revision > revision:
            self._listing.add(depart, self._routing(trial), now_s)

    def _watch(self, peer: bytes, request_id: int, watch: Watch, now_s: float) -> Replies:
        """Answer a watcher, unless it would rather wait for news and there is none."""
        replies = self._answer_held([peer], now_s) if peer in self._held else []
        latest = self._listing.latest if self._listing else 0
        has_news = watch["after"] != latest or self._signals.waiters(now_s)
        if watch.get("hold_s") and not has_news and len(self._held) < _MOST_HELD:
            self._held[peer] = _HeldWatch(request_id, watch["after"], now_s + watch["hold_s"])
            return replies
        return [*replies, (peer, request_id, self._visits(watch["after"], now_s))]

    def _answer_held(self, peers: list[bytes], now_s: float) -> Replies:
        replies: Replies = []
        for peer in peers:
            watch = self._held.pop(peer)
            try:
                replies.append((peer, watch.request_id, self._visits(watch.after, now_s)))
            except ProtocolError as error:
                replies += self._refusal(peer, watch.request_id, error)
        return replies

    def _visits(self, after: int, now_s: float) -> Visits:
        trial = self._trial(None)
        reply: Visits = {
            "op": "visits",
            "node": self.memory.node,
            "instance": self._instance,
            "trial": trial.number,
            "goal": trial.goal,
            "stopped": trial.stopped or self._signals.halted,
            "revision": trial.revision,
            "warning": "; ".join(self.memory.warnings(probe=False)) or None,
            "waiting": self._signals.waiters(now_s),
            "latest": self._listing.latest if self._listing else 0,
            "visits": [],
            "can_hold": True,
        }
        if self._signals.quits:
            reply["quits"] = list(self._signals.quits)
        if self._listing and after < self._listing.latest:
            reply["visits"] = self._listing.after(after, MAX_MESSAGE_BYTES - len(encode(2**62, reply)), now_s)
        return reply

    def _halt(self, halt: Halt) -> None:
        """The flag comes first, so that robots stop even if the disk has failed."""
        self._signals.halted = True
        latest = self.memory.trial_numbers()[-_STOPPED_FOR_GOOD:]
        self.memory.stop({self.memory.current_trial, halt["trial"] or 1, *latest})

    def _signal(self, now_s: float) -> Signal:
        trial = self._trial(None)
        released = self._signals.order_for(trial.number)
        is_go = released and released.order["start"] and not (trial.stopped or self._signals.halted)
        age_s = now_s - released.at_s if released else 0.0
        return {
            "op": "signal",
            "node": self.memory.node,
            "trial": trial.number if is_go else None,
            "age_s": age_s,
        }

    def _status(self, now_s: float) -> Status:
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
            "trials": self.memory.trial_numbers(),
            "warning": "; ".join(self.memory.warnings()) or None,
            "robot_keys": fingerprint(self.access.robots - self.memory.revoked if self.access else ()),
            "waiting": self._signals.waiters(now_s),
            "note_bytes": MAX_NOTE_BYTES,
        }

    def _trial(self, number: int | None) -> Trial:
        return self.memory.trial(number or self.memory.current_trial)

    def _routing(self, trial: Trial) -> Routing:
        routing = trial.routing(self.memory.node)
        routing["stopped"] |= self._signals.halted
        if trial.number != self.memory.current_trial:
            routing["current"] = self.memory.current_trial
        if self.access:
            routing["instance"], routing["listing"] = self._instance, True
        if released := self._signals.order_for(trial.number):
            routing["notice"] = released.order["notice"]
        return routing


def _framed(replies: Replies) -> Outgoing:
    return [(peer, encode(request_id, reply)) for peer, request_id, reply in replies]
