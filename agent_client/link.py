"""A link sends requests to nodes, each with a deadline and a bounded number of tries."""

from collections.abc import Awaitable
from itertools import count
from typing import Protocol, overload

from node_daemon.protocol import messages
from node_daemon.protocol.codec import encode
from node_daemon.protocol.errors import ProtocolError, WaycairnError, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Answer, Arrive, Depart, Reply, Request, Routing

_TrialRequest = messages.Read | messages.Begin | messages.Stop | messages.Halt | messages.Release
# Any request that is not listed here is answered with `routing`.
_ANSWER_OPS = {
    "ping": "pong",
    "quit": "pong",
    "inspect": "status",
    "revoke": "status",
    "wait": "signal",
    "watch": "visits",
}
_TRANSIENT_REFUSALS = ("busy", "storage", "full")  # the node's own troubles, which a robot treats as silence


class NodeError(WaycairnError):
    """A node refused for a reason that trying again cannot cure, or is not the node that was expected."""


class UnknownRequestError(NodeError):
    """The node does not know the request, being of an earlier release or of another make."""


class Transport(Protocol):
    """A transport carries a link's frames, and counts the bytes that it has sent and received."""

    exchanged_bytes: int

    def exchange(
        self, address: str, request_id: int, frame: bytes, timeout_s: float
    ) -> Awaitable[Reply | None]:
        """Send the frame and wait for the reply with this id. Return None after the timeout."""

    async def pause(self, seconds: float) -> None: ...


class RobotLink(Protocol):
    """A robot needs only this much of a link."""

    async def request(self, address: str, request: Arrive | Depart, /) -> Routing | None: ...


class Link:
    def __init__(self, transport: Transport, timeout_s: float = 1.0, tries: int = 8) -> None:
        self.transport = transport
        self._timeout_s = timeout_s
        self._tries = tries
        self.patience_s = timeout_s * tries
        self._ids = count()

    @overload
    async def request(self, address: str, request: messages.Ping | messages.Quit) -> messages.Pong | None: ...
    @overload
    async def request(self, address: str, request: messages.Wait) -> messages.StartSignal | None: ...
    @overload
    async def request(
        self, address: str, request: messages.Inspect | messages.Revoke
    ) -> messages.Status | None: ...
    @overload
    async def request(
        self, address: str, request: messages.Watch, *, tries: int = 0, grace_s: float = 0
    ) -> messages.VisitsReply | None: ...
    @overload
    async def request(
        self, address: str, request: Arrive | Depart | messages.Remind | _TrialRequest
    ) -> Routing | None: ...
    async def request(
        self, address: str, request: Request, *, tries: int = 0, grace_s: float = 0
    ) -> Answer | None:
        """Get the node's answer, or None if it cannot be had within `tries` deadlines, by default the link's.

        `grace_s` lengthens each deadline, for a request that the node may keep back.
        """
        request_id = next(self._ids)  # the same on every try, so a slow answer to an earlier one still serves
        frame = encode(request_id, request)
        for _ in range(tries or self._tries):
            try:
                reply = await self.transport.exchange(address, request_id, frame, self._timeout_s + grace_s)
            except ProtocolError as error:
                raise NodeError(f"the node at {address} sent a bad reply: {error}") from error
            if reply is None:
                continue
            if reply["op"] != "refused":
                _check_answer(address, request, reply)
                return reply
            _check_worth_retrying(address, request, reply["code"], printable(reply["reason"][:300]))
            await self.transport.pause(self._timeout_s)
        return None


def _check_answer(address: str, request: Request, answer: Answer) -> None:
    if answer["op"] != _ANSWER_OPS.get(request["op"], "routing"):
        raise NodeError(f"the node at {address} answered `{request['op']}` with `{answer['op']}`")
    if request["node"] is not None and answer["node"] != request["node"]:
        raise NodeError(f"node {EUI64(answer['node'])} is at {address}, not {EUI64(request['node'])}")


def _check_worth_retrying(address: str, request: Request, code: str, reason: str) -> None:
    """Raise a refusal as an error, unless the node is busy, or a robot's visit has met a transient trouble."""
    if code not in _TRANSIENT_REFUSALS:
        error_type = UnknownRequestError if code == "malformed" else NodeError
        raise error_type(f"the node at {address} refused: {reason}")
    if code != "busy" and request["op"] not in ("arrive", "depart", "remind"):
        raise NodeError(f"the node at {address} cannot: {reason}")
