"""ZeroMQ's authenticator (ZAP), which refuses a CURVE handshake from any key that is not admitted."""

from collections.abc import Callable

import zmq
from zmq.utils import z85


class Authenticator:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]]) -> None:
        self.admits: dict[bytes, Callable[[str], bool]] = {}  # by the node's ZAP domain
        self.socket = context.socket(zmq.REP)
        self.socket.linger = 0
        self.socket.bind("inproc://zeromq.zap.01")

    def answer(self) -> None:
        while int(self.socket.get(zmq.EVENTS)) & zmq.POLLIN:
            version, request_id, domain, _, _, mechanism, *credentials = self.socket.recv_multipart()
            key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
            status = b"200" if key and self.admits[domain](key.decode()) else b"400"
            self.socket.send_multipart(
                [version, request_id, status, b"", key, b""]
            )  # the key is the user's id
