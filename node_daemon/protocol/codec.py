"""Messages to bytes and back. Whatever decodes here is well formed; anything else raises ProtocolError.

The envelope is two more keys in the same map: `v`, the protocol version, and `id`, which a reply repeats.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgpack
from pydantic import TypeAdapter, ValidationError

from node_daemon.protocol.errors import ProtocolError, first_problem
from node_daemon.protocol.messages import (
    MAX_COUNT,
    MAX_MESSAGE_BYTES,
    PROTOCOL_VERSION,
    Arrive,
    Begin,
    Depart,
    Halt,
    Inspect,
    Ping,
    Pong,
    Quit,
    Read,
    Refused,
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

_Shapes = Mapping[str, Callable[[object], Any]]


def _validators(**shapes: type) -> _Shapes:
    return {op: TypeAdapter(shape).validator.validate_python for op, shape in shapes.items()}


_REQUESTS = _validators(
    arrive=Arrive,
    depart=Depart,
    read=Read,
    begin=Begin,
    stop=Stop,
    forget=Stop,
    halt=Halt,
    release=Release,
    remind=Remind,
    wait=Wait,
    quit=Quit,
    revoke=Revoke,
    ping=Ping,
    inspect=Inspect,
    watch=Watch,
)
_REPLIES = _validators(
    routing=Routing, refused=Refused, pong=Pong, status=Status, signal=Signal, visits=Visits
)


def encode(request_id: int | None, message: Request | Reply) -> bytes:
    frame: bytes = msgpack.Packer(buf_size=512).pack({"v": PROTOCOL_VERSION, "id": request_id, **message})
    return frame


def compact(value: float) -> float:
    """A whole number takes 1 to 5 bytes on the wire, where a float takes 9."""
    whole = int(value)
    return whole if whole == value else value


def decode_request(frame: bytes) -> tuple[int, Request]:
    request_id, request = _decode(frame, _REQUESTS)
    if request_id is None:
        raise ProtocolError("malformed", "id: a request needs a whole number from 0 to 2^63 - 1")
    if request["op"] == "depart":
        _check_vectors(request_id, request)
    return request_id, request


def decode_reply(frame: bytes) -> tuple[int | None, Reply]:
    request_id, reply = _decode(frame, _REPLIES)
    if reply["op"] == "routing":
        _check_lengths(request_id, reply, ("n", "gamma"))
    elif reply["op"] == "visits":
        for each in reply["visits"]:
            _check_vectors(request_id, each["depart"])
            _check_lengths(request_id, each["depart"] | each["receipt"], ("n", "gamma"))
    return request_id, reply


def _decode(frame: bytes, shapes: _Shapes) -> tuple[int | None, Any]:
    if len(frame) > MAX_MESSAGE_BYTES:
        raise ProtocolError("limit", f"a message of {len(frame)} bytes is past the limit of 16 KiB")
    try:
        fields = msgpack.unpackb(frame)
    except ValueError as error:
        raise ProtocolError("malformed", "the message is not one valid msgpack value") from error
    if type(fields) is not dict:
        raise ProtocolError("malformed", "the message is not a msgpack map")

    request_id = fields.pop("id", None)
    if type(request_id) is not int or not 0 <= request_id <= MAX_COUNT:
        request_id = None
    version = fields.pop("v", None)
    if type(version) is not int:
        raise ProtocolError("malformed", "v: the message states no protocol version", request_id)
    if version != PROTOCOL_VERSION:
        reason = f"protocol version {version} is not supported; this end speaks {PROTOCOL_VERSION}"
        raise ProtocolError("version", reason, request_id)
    op = fields.get("op")
    if type(op) is not str or op not in shapes:
        raise ProtocolError("malformed", f"op: must be one of {', '.join(shapes)}", request_id)
    try:
        return request_id, shapes[op](fields)
    except ValidationError as error:
        raise ProtocolError("malformed", first_problem(error), request_id) from error


def _check_vectors(request_id: int | None, depart: Depart) -> None:
    _check_lengths(request_id, depart, ("r", "e") if depart["e"] else ("r",))
    if sum(depart["r"]) < -1 or sum(depart["e"]) > 1:
        raise ProtocolError("malformed", "r and e may each name one exit at most", request_id)


def _check_lengths(request_id: int | None, message: Mapping[str, Any], vectors: tuple[str, ...]) -> None:
    degree = len(message["exits"])
    if len(set(message["exits"])) != degree:
        raise ProtocolError("malformed", "exits: a label is listed twice", request_id)
    for name in vectors:
        if len(message[name]) != degree:
            raise ProtocolError("malformed", f"{name}: needs one entry per exit", request_id)
    for name, values in message["marks"].items():
        if len(values) != degree:
            raise ProtocolError("malformed", f"marks.{name}: needs one entry per exit", request_id)
