"""The codec turns messages into bytes and back. Whatever decodes is well formed; all else raises ProtocolError.

The envelope is two more keys in the same map: `v`, the protocol version, and `id`, which a reply repeats.
"""

from collections.abc import Callable, Mapping
from typing import Any, get_args

import msgpack
from pydantic import TypeAdapter, ValidationError

from node_daemon.protocol.errors import ProtocolError, first_problem
from node_daemon.protocol.messages import MAX_COUNT, MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Reply, Request

_Validators = Mapping[str, Callable[[object], Any]]


def _validators_by_op(union: object) -> _Validators:
    """Map each `op` that a union of message types allows to the function that validates such a message."""
    return {
        op: TypeAdapter(message_type).validator.validate_python
        for message_type in get_args(union)
        for op in get_args(message_type.__annotations__["op"])
    }


_REQUESTS = _validators_by_op(Request)
_REPLIES = _validators_by_op(Reply)


def encode(request_id: int | None, message: Request | Reply) -> bytes:
    frame: bytes = msgpack.Packer(buf_size=512).pack({"v": PROTOCOL_VERSION, "id": request_id, **message})
    return frame


def compact(value: float) -> float:
    """Return the value as an int if it is whole. That takes 1 to 5 bytes on the wire, where a float takes 9."""
    whole = int(value)
    return whole if whole == value else value


def decode_request(frame: bytes) -> tuple[int, Request]:
    request_id, request = _decode(frame, _REQUESTS)
    if request_id is None:
        raise ProtocolError("malformed", "id: a request needs a whole number from 0 to 2^63 - 1")
    if request["op"] == "depart":
        _check_departure(request_id, request)
    return request_id, request


def decode_reply(frame: bytes) -> tuple[int | None, Reply]:
    request_id, reply = _decode(frame, _REPLIES)
    if reply["op"] == "routing":
        _check_lengths(request_id, reply, ("n", "gamma"))
    elif reply["op"] == "visits":
        for visit in reply["visits"]:
            _check_departure(request_id, visit["depart"])
            _check_lengths(request_id, visit["depart"] | visit["receipt"], ("n", "gamma"))
    return request_id, reply


def _decode(frame: bytes, validators: _Validators) -> tuple[int | None, Any]:
    """Return a frame's `id`, or None if that is unusable, and its validated message without the envelope."""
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
    if type(op) is not str or op not in validators:
        raise ProtocolError("malformed", f"op: must be one of {', '.join(validators)}", request_id)
    try:
        return request_id, validators[op](fields)
    except ValidationError as error:
        raise ProtocolError("malformed", first_problem(error), request_id) from error


def _check_departure(request_id: int | None, depart: Mapping[str, Any]) -> None:
    _check_lengths(request_id, depart, ("r", "e") if depart["e"] else ("r",))
    if sum(depart["r"]) < -1 or sum(depart["e"]) > 1:
        raise ProtocolError("malformed", "r and e may each name one exit at most", request_id)


def _check_lengths(request_id: int | None, message: Mapping[str, Any], vectors: tuple[str, ...]) -> None:
    """Refuse a message unless its exits differ, and each named vector and each mark has one entry per exit."""
    degree = len(message["exits"])
    if len(set(message["exits"])) != degree:
        raise ProtocolError("malformed", "exits: a label is listed twice", request_id)
    for name in vectors:
        if len(message[name]) != degree:
            raise ProtocolError("malformed", f"{name}: needs one entry per exit", request_id)
    for name, values in message["marks"].items():
        if len(values) != degree:
            raise ProtocolError("malformed", f"marks.{name}: needs one entry per exit", request_id)
