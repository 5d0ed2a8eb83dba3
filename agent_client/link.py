"""Requests to a node, each with a deadline and a bounded number of tries."""

from collections.abc import Awaitable
from itertools import count
from typing import Protocol, overload

from node_daemon.protocol.codec import encode
from node_daemon.protocol.errors import ProtocolError, WaycairnError, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import (
    Answer,
    Arrive,
    Begin,
    Depart,
    Halt,
    Inspect,
    Ping,
    Pong,
    Quit,
    Read,
    Release,
    Remind,
    Reply,
    Request,
    Revoke,
    Routing,
    Signal,
    Status,
    Stop,
    Visits,
    Wait,
    Watch,
)

_ANSWERS = {
    "ping": "pong",
    "quit": "pong",
    "inspect": "status",
    "revoke": "status",
    "wait": "signal",
    "watch": "visits",
}
_PASSING = ("busy", "storage", "full")  # the node's own troubles, which a robot meets like silence


class NodeError(WaycairnError):
    """A node refused for a reason that trying again cannot cure, or is not the node that was expected."""


class UnknownRequestError(NodeError):
    """The node is of an earlier release, or of another make."""


class Transport(Protocol):
    exchanged_bytes: int
    """The frames sent and received so far."""

    def exchange(
        self, address: str, request_id: int, frame: bytes, timeout_s: float
    ) -> Awaitable[Reply | None]:
        """Send the frame and wait for the reply with this id. None after the deadline."""

    async def pause(self, seconds: float) -> None:
        """Let time pass."""


class Asker(Protocol):
    """What a robot needs of a link."""

    async def request(self, address: str, request: Arrive | Depart, /) -> Routing | None: ...


class Link:
    def __init__(self, transport: Transport, timeout_s: float = 1.0, tries: int = 8) -> None:
        self.transport = transport
        self._timeout_s = timeout_s
        self._tries = tries
        self.patience_s = timeout_s * tries
        self._ids = count()

    @overload
    async def request(self, address: str, request: Ping | Quit) -> Pong | None: ...
    @overload
    async def request(self, address: str, request: Inspect | Revoke) -> Status | None: ...
    @overload
    async def request(self, address: str, request: Wait) -> Signal | None: ...
    @overload
    async def request(
        self, address: str, request: Watch, *, tries: int = 0, grace_s: float = 0
    ) -> Visits | None: ...
    @overload
    async def request(
        self, address: str, request: Arrive | Depart | Read | Begin | Stop | Halt | Release | Remind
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
                if reply["op"] != _ANSWERS.get(request["op"], "routing"):
                    raise NodeError(f"the node at {address} answered `{request['op']}` with `{reply['op']}`")
                if request["node"] is not None and reply["node"] != request["node"]:
                    raise NodeError(
                        f"node {EUI64(reply['node'])} is at {address}, not {EUI64(request['node'])}"
                    )
                return reply
            if reply["code"] not in _PASSING:
                kind = UnknownRequestError if reply["code"] == "malformed" else NodeError
                raise kind(f"the node at {address} refused: {printable(reply['reason'][:300])}")
            if reply["code"] != "busy" and request["op"] not in ("arrive", "depart", "remind"):
                raise NodeError(f"the node at {address} cannot: {printable(reply['reason'][:300])}")
            await self.transport.pause(self._timeout_s)
        return None
