"""A node's side of the protocol takes frames and returns frames. It does no I/O; the caller supplies the time.

Most requests are answered at once. Three kinds may wait: an arrival for its turn, a `watch` for news, and a request
that writes for a disk thread, if the server has those. So any call may return frames for other peers too.
A departure counts at most once, and is acknowledged only after the memory has taken it.
"""

from collections.abc import Callable
from typing import NamedTuple

from node_daemon.access import Access
from node_daemon.memory import Memory
from node_daemon.protocol import messages
from node_daemon.protocol.codec import decode_request, encode
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Reply, Request
from node_daemon.protocol.notices import names_goal
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.site import fingerprint
from node_daemon.protocol.trial import Trial
from node_daemon.recent_visits import RecentVisits
from node_daemon.start_and_halt import ReceivedRelease, TrialSignals
from node_daemon.turn_taking import TURN_S, QueuedArrival, TurnQueue

Outgoing = list[tuple[bytes, bytes]]  # peer, frame
Replies = list[tuple[bytes, int | None, Reply]]  # peer, the request's id, message
_TRIALS_STOPPED_BY_HALT = 16  # so many of the latest are stopped for good
_OPS_THAT_WRITE = frozenset({"depart", "begin", "stop", "halt", "forget", "remind", "revoke", "inspect"})
_OPS_WITHOUT_NEWS = frozenset({"ping", "arrive", "read", "inspect", "watch"})  # these wake no watcher
_MAX_HELD_WATCHES = 16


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
        mouths: messages.Mouths | None = None,
    ) -> None:
        """Make a node. Without `access`, everybody who can reach it is an operator, and it lists no visits."""
        self.memory = memory
        self.access = access
        self.mouths = mouths
        self._instance = instance
        self._on_refusal = on_refusal
        self._turns = TurnQueue(turn_s)
        self._signals = TrialSignals()
        self._recent_visits = RecentVisits() if access else None
        self._held_watches: dict[bytes, _HeldWatch] = {}  # by peer
        self.defers_writes = False
        self.deferred: dict[tuple[bytes, int], tuple[Request, str]] = {}
        """With `defers_writes`, requests that may write wait here with their keys: by peer and id, so retries merge."""

    @property
    def wake_at_s(self) -> float | None:
        """Return when `tick` will next have something to do, or None if nobody waits."""
        times_s = [watch.until_s for watch in self._held_watches.values()]
        if self._turns.waiting:
            times_s.append(self._turns.ends_s)
        return min(times_s) if times_s else None

    def receive(self, peer: bytes, frame: bytes, now_s: float, key: str = "") -> Outgoing:
        """Take one frame from a peer with the given public key, and return the frames to send."""
        try:
            request_id, request = decode_request(frame)
        except ProtocolError as error:
            return self.refuse(peer, error) + self.tick(now_s)
        if self.defers_writes and request["op"] in _OPS_THAT_WRITE:
            return self._defer(peer, request_id, request, key)
        return _encode_all(self.answer(peer, request_id, request, now_s, key))

    def answer(self, peer: bytes, request_id: int, request: Request, now_s: float, key: str = "") -> Replies:
        """Serve a decoded request. Routing data in a reply is the node's own, which the next departure changes."""
        try:
            self._check_sender_and_node(request, key)
            replies = self._serve(peer, key, request_id, request, now_s)
        except ProtocolError as error:
            replies = self._refusal(peer, request_id, error)
        if self._turns.waiting:
            replies += self._pass_turn(now_s)
        if self._held_watches and request["op"] not in _OPS_WITHOUT_NEWS:
            replies += self._answer_watchers(list(self._held_watches), now_s)
        return replies

    def tick(self, now_s: float) -> Outgoing:
        """Give a free or expired turn to the next in line, and answer the watchers whose time is up."""
        due = [peer for peer, watch in self._held_watches.items() if watch.until_s <= now_s]
        return _encode_all(self._pass_turn(now_s) + self._answer_watchers(due, now_s))

    def refuse(self, peer: bytes, error: ProtocolError) -> Outgoing:
        return _encode_all(self._refusal(peer, error.request_id, error))

    def serve_deferred(self, now_s: float) -> Outgoing:
        """Serve the deferred requests in order. A disk thread calls this, while nobody else touches the node."""
        outgoing: Outgoing = []
        for (peer, request_id), (request, key) in self.deferred.items():
            outgoing += _encode_all(self.answer(peer, request_id, request, now_s, key))
        self.deferred.clear()
        return outgoing

    def _defer(self, peer: bytes, request_id: int, request: Request, key: str) -> Outgoing:
        """Leave a request to `serve_deferred`, unless it can be refused at once."""
        try:
            self._check_sender_and_node(request, key)
        except ProtocolError as error:
            return _encode_all(self._refusal(peer, request_id, error))
        if request["op"] == "halt":  # it holds at once, and is confirmed once it is stored
            self._signals.halted = True
        self.deferred[peer, request_id] = request, key
        return []

    def _check_sender_and_node(self, request: Request, key: str) -> None:
        """Refuse a request that this key may not send, or that is meant for another node."""
        if self.access:
            self.access.check(key, request["op"], self.memory.revoked)
        meant = request["node"]
        if meant is not None and meant != self.memory.node:
            raise ProtocolError("wrong-node", f"this is node {self.memory.node}, not {EUI64(meant)}")

    def _serve(self, peer: bytes, key: str, request_id: int, request: Request, now_s: float) -> Replies:
        """Carry out a request and return its reply, or none if it has to wait."""
        reply: Reply
        match request["op"]:
            case "arrive" if not self._turns.is_held_by(request):
                self._turns.join(QueuedArrival(peer, key or peer, request_id, request))
                return []
            case "watch":
                return self._watch(peer, request_id, request, now_s)
            case "ping":
                reply = {"op": "pong", "node": self.memory.node}
            case "quit":
                self._signals.record_quit(request)
                reply = {"op": "pong", "node": self.memory.node}
            case "wait":
                self._signals.record_wait(request, now_s)
                reply = self._signal_reply(now_s)
            case "inspect":
                reply = self._status_reply(now_s)
            case "revoke":
                self.memory.revoke(request["key"])
                reply = self._status_reply(now_s)
            case _:
                reply = self._routing_reply(self._update_trial(request, now_s))
        return [(peer, request_id, reply)]

    def _update_trial(self, request: messages.TrialRequest, now_s: float) -> Trial:
        """Carry out a request about a trial, and return the trial as it then is. `arrive` and `read` change nothing."""
        if request["op"] == "halt":
            self._halt(request["trial"])
        trial = self._trial(request["trial"])
        match request["op"]:
            case "depart":
                self._count_departure(trial, request, now_s)
            case "begin":
                self.memory.begin(trial, request["goal"])
                self._signals.halted = False
            case "release":
                self._signals.release = ReceivedRelease(request, now_s)
            case "remind" if trial.number > self.memory.current_trial and self.access:
                if names_goal(request["notice"], self.access.secret, request["node"], trial.number):
                    self.memory.begin(trial, goal=True)
            case "stop":
                self.memory.stop([trial.number])
                return self._trial(trial.number)
            case "forget":
                self.memory.forget(trial.number)
                return Trial(trial.number)
        return trial

    def _count_departure(self, trial: Trial, depart: messages.Depart, now_s: float) -> None:
        """Count a departure, and list it unless it is a repeat. The robot's turn ends even if it is refused."""
        revision_before = trial.revision
        try:
            self.memory.count_departure(trial, depart)
        finally:
            self._turns.depart(depart)
            self._signals.forget_waiter(depart["robot"], depart["run"])
        if self._recent_visits and trial.revision > revision_before:
            self._recent_visits.add(depart, self._routing_reply(trial), now_s)

    def _halt(self, named_trial: int | None) -> None:
        """Stop the current, the named and the latest trials. The flag comes first, to work on a failed disk too."""
        self._signals.halted = True
        latest = self.memory.trial_numbers()[-_TRIALS_STOPPED_BY_HALT:]
        self.memory.stop({self.memory.current_trial, named_trial or 1, *latest})

    def _pass_turn(self, now_s: float) -> Replies:
        """Answer the queued arrivals in order, for as long as the turn is free."""
        replies: Replies = []
        while self._turns.waiting and (queued := self._turns.pop_next(now_s)):
            try:
                trial = self._trial(queued.arrive["trial"])
                is_late_copy = queued.arrive["seq"] <= self.memory.last_seq(trial, queued.arrive)
                if not is_late_copy:  # no departure would follow a late copy to end its turn
                    self._turns.grant(queued, now_s)
                replies.append((queued.peer, queued.request_id, self._routing_reply(trial)))
            except ProtocolError as error:
                replies += self._refusal(queued.peer, queued.request_id, error)
        return replies

    def _watch(self, peer: bytes, request_id: int, watch: messages.Watch, now_s: float) -> Replies:
        """Answer a watcher, or hold its request if it asks to wait for news. Its earlier held request is answered."""
        replies = self._answer_watchers([peer], now_s) if peer in self._held_watches else []
        latest = self._recent_visits.latest if self._recent_visits else 0
        has_news = watch["after"] != latest or self._signals.waiters(now_s)
        if watch.get("hold_s") and not has_news and len(self._held_watches) < _MAX_HELD_WATCHES:
            self._held_watches[peer] = _HeldWatch(request_id, watch["after"], now_s + watch["hold_s"])
            return replies
        return [*replies, (peer, request_id, self._visits_reply(watch["after"], now_s))]

    def _answer_watchers(self, peers: list[bytes], now_s: float) -> Replies:
        replies: Replies = []
        for peer in peers:
            watch = self._held_watches.pop(peer)
            try:
                replies.append((peer, watch.request_id, self._visits_reply(watch.after, now_s)))
            except ProtocolError as error:
                replies += self._refusal(peer, watch.request_id, error)
        return replies

    def _trial(self, number: int | None = None) -> Trial:
        return self.memory.trial(number or self.memory.current_trial)

    def _refusal(self, peer: bytes, request_id: int | None, error: ProtocolError) -> Replies:
        if self._on_refusal:
            self._on_refusal(self.memory.node, error)
        return [(peer, request_id, {"op": "refused", "code": error.code, "reason": str(error)})]

    def _routing_reply(self, trial: Trial) -> messages.Routing:
        """Return a trial's routing data, with a halt, the current trial and the operator's notice where they apply."""
        routing = trial.routing(self.memory.node)
        routing["stopped"] |= self._signals.halted
        if trial.number != self.memory.current_trial:
            routing["current"] = self.memory.current_trial
        if self.access:
            routing["instance"] = self._instance
            routing["listing"] = True
        if self.mouths:
            routing["mouths"] = self.mouths
        if release := self._signals.release_of(trial.number):
            routing["notice"] = release.request["notice"]
        return routing

    def _signal_reply(self, now_s: float) -> messages.StartSignal:
        """Tell a waiting robot which trial to set off in, if one is released, running and starts at this node."""
        trial = self._trial()
        reply: messages.StartSignal = {"op": "signal", "node": self.memory.node, "trial": None, "age_s": 0.0}
        if release := self._signals.release_of(trial.number):
            reply["age_s"] = now_s - release.at_s
            if release.request["start"] and not (trial.stopped or self._signals.halted):
                reply["trial"] = trial.number
        return reply

    def _status_reply(self, now_s: float) -> messages.Status:
        trial = self._trial()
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
            "note_bytes": messages.MAX_NOTE_BYTES,
        }

    def _visits_reply(self, after: int, now_s: float) -> messages.VisitsReply:
        """Give a watcher the node's state, and as many of the visits numbered above `after` as fit the message."""
        trial = self._trial()
        reply: messages.VisitsReply = {
            "op": "visits",
            "node": self.memory.node,
            "instance": self._instance,
            "trial": trial.number,
            "goal": trial.goal,
            "stopped": trial.stopped or self._signals.halted,
            "revision": trial.revision,
            "warning": "; ".join(self.memory.warnings(probe=False)) or None,
            "waiting": self._signals.waiters(now_s),
            "latest": self._recent_visits.latest if self._recent_visits else 0,
            "visits": [],
            "can_hold": True,
        }
        if self._signals.quits:
            reply["quits"] = list(self._signals.quits)
        if self._recent_visits and after < self._recent_visits.latest:
            room_bytes = messages.MAX_MESSAGE_BYTES - len(encode(messages.MAX_COUNT, reply))
            reply["visits"] = self._recent_visits.after(after, room_bytes, now_s)
        return reply


def _encode_all(replies: Replies) -> Outgoing:
    return [(peer, encode(request_id, reply)) for peer, request_id, reply in replies]
