"""`python -m tests.deploy.visit BUNDLES SEQ`: one visit of r1 to n01, from inside a board's network."""

import json
import sys
from pathlib import Path

import msgpack
import zmq

from node_daemon.protocol.eui64 import EUI64
from tests.frames import arrive, begin, depart


def ask(bundles, sender, frame):
    secret = (bundles / sender / "secret.key").read_bytes().strip()
    with zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.curve_secretkey, socket.curve_publickey = secret, zmq.curve_public(secret)
        socket.curve_serverkey = zmq.curve_public((bundles / "n01/secret.key").read_bytes().strip())
        socket.connect("tcp://127.0.0.1:7464")
        socket.send(frame)
        reply = msgpack.unpackb(socket.recv())
    assert "reason" not in reply, reply
    return reply


def main(bundles, seq):
    node = EUI64.parse(json.loads((bundles / "n01/node.json").read_text())["eui64"])
    if seq == 1:
        ask(bundles, "operator", msgpack.packb({**msgpack.unpackb(begin(1)), "node": node}))
    revision = ask(bundles, "r1", arrive(node=node, seq=seq))["revision"]
    reply = ask(bundles, "r1", depart(node=node, seq=seq, revision=revision))
    print(json.dumps({"n": reply["n"]}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
