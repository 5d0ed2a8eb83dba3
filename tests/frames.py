"""These requests are written out as docs/reference/protocol.md gives them, without the product's codec."""

import msgpack

from node_daemon.protocol.eui64 import EUI64

NODE = EUI64.parse("f2:00:00:00:00:00:00:2a")  # too large for a signed 64-bit integer
OTHER = EUI64.parse("02:00:00:00:00:00:00:07")


def frame(**fields):
    return msgpack.packb({"v": 1, "id": 1, "node": NODE, **fields})


def arrive(**fields):
    return frame(**{"op": "arrive", "trial": None, "robot": 0, "run": 0, "seq": 1, **fields})


def depart(**fields):
    visit = {"op": "depart", "trial": 1, "robot": 0, "run": 0, "seq": 1, "revision": 0}
    vectors = {"exits": [0, 90], "r": [0, 0], "e": [1, 0], "marks": {}, "node_marks": {}}
    return frame(**{**visit, **vectors, **fields})


def read(trial=None):
    return frame(op="read", trial=trial)


def begin(trial, goal=False):
    return frame(op="begin", trial=trial, goal=goal)


def ask(node, request):
    """Hand a frame to a node in this process, and return its reply."""
    return msgpack.unpackb(node.receive(b"", request, 0)[0][1])


MALFORMED = [
    (b"", "not one valid msgpack"),
    (b"\xc1", "not one valid msgpack"),
    (depart()[:-3], "not one valid msgpack"),
    (depart() + b"\0", "not one valid msgpack"),
    (b"\x91" * 5000, "not one valid msgpack"),
    (b"\x81\x90\x01", "not one valid msgpack"),
    (b"\xdd\xff\xff\xff\xff", "not one valid msgpack"),
    (msgpack.packb([1, 2]), "not a msgpack map"),
    (b"x" * 20_000, "limit of 16 KiB"),
    (depart(v=2), "version 2"),
    (depart(v=True), "no protocol version"),
    (depart(id="1"), "id:"),
    (depart(op="erase"), "op: must be one of"),
    (depart(op=[]), "op: must be one of"),
    (depart(node=OTHER), f"this is node {NODE}"),
    (depart(node=b"short"), "node:"),
    (depart(seq=True), "seq:"),
    (depart(seq="7"), "seq:"),
    (depart(run=2**63), "run:"),
    (depart(trial=0), "trial:"),
    (depart(r=[0]), "r: needs one entry per exit"),
    (depart(r=[1, 0]), "r.0:"),
    (depart(r=[-1, -1]), "one exit at most"),
    (depart(e=[1, 1]), "one exit at most"),
    (depart(exits=[90, 90]), "listed twice"),
    (depart(exits=list(range(65)), r=[0] * 65, e=[]), "at most 64"),
    (depart(marks={"a": [1]}), "marks.a: needs one entry"),
    (depart(marks={"a": [float("nan"), None]}), "marks.a.0:"),
    (depart(marks={"a": [True, None]}), "marks.a.0:"),
    (depart(node_marks={"a\n": 1}), "node_marks.a\\n"),
    (depart(node_marks={f"m{i}": 1 for i in range(17)}), "at most 16"),
    (depart(colour="red"), "colour:"),
]
