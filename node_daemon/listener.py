"""A node's socket is bound with CURVE and an authenticator, or else only where no other machine can reach it."""

import ipaddress
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import zmq
from zmq.utils import z85

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from node_daemon.flood_guard import FloodGuard

_Context = zmq.Context[zmq.Socket[bytes]]
_EVENTS, _READABLE, _SOURCE = zmq.EVENTS, int(zmq.POLLIN), int(zmq.SRCFD)
_QUEUED_PER_PEER = 32
_KERNEL_BUFFER_BYTES = 64 * 1024  # ZeroMQ still reads all of this after a hang-up
_REPLIES_PER_PEER = 300  # one connection may carry a whole queue of waiting robots


class Authenticator:
    """This is ZeroMQ's authenticator (ZAP). It refuses a CURVE handshake from any key that is not admitted."""

    def __init__(self, context: _Context) -> None:
        self.admits: dict[bytes, Callable[[str], bool]] = {}  # the test of a key, by the node's ZAP domain
        self.socket = context.socket(zmq.REP)
        self.socket.linger = 0
        self.socket.bind("inproc://zeromq.zap.01")

    def answer_handshakes(self) -> None:
        while int(self.socket.get(_EVENTS)) & _READABLE:
            version, request_id, domain, _, _, mechanism, *credentials = self.socket.recv_multipart()
            key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
            status = b"200" if key and self.admits[domain](key.decode()) else b"400"
            # The key becomes the "User-Id" of every message on this connection.
            self.socket.send_multipart([version, request_id, status, b"", key, b""])


class Listener:
    """A listener owns a node's bound ROUTER socket, and the socket file that goes with it."""

    def __init__(
        self, context: _Context, address: str, secret: bytes | None, domain: bytes, guard: "FloodGuard | None"
    ) -> None:
        """Bind to the address. With a `secret`, clients need a key that the authenticator admits for `domain`."""
        address = address.replace("tcp://localhost:", "tcp://127.0.0.1:")
        self._file = _check_socket_file(address) if address.startswith("ipc://") else None
        if self._file is None and not is_loopback(address) and secret is None:
            raise _cannot_listen(address, "without keys a node listens on loopback only; give --bundle")
        self._has_keys = bool(secret)
        self.socket = context.socket(zmq.ROUTER)
        self.socket.linger = 0
        self.socket.router_handover = 1
        self.socket.rcvhwm = _QUEUED_PER_PEER
        self.socket.sndhwm = _REPLIES_PER_PEER
        # A frame that is somewhat too long earns a refusal with the reason. Past this, ZeroMQ hangs up.
        self.socket.maxmsgsize = 4 * MAX_MESSAGE_BYTES
        self.socket.ipv6 = "[" in address
        if secret:
            self.socket.curve_server = True
            self.socket.curve_secretkey = secret
            self.socket.zap_domain = domain
            self.socket.zap_enforce_domain = 1  # with no authenticator, refuse everybody and not nobody
            self.socket.tcp_keepalive = 1  # a robot that drives out of range never says goodbye
            self.socket.tcp_keepalive_idle = 120
        self._meter = None
        if guard and self._file is None:
            self.socket.rcvbuf = _KERNEL_BUFFER_BYTES
            self._meter = guard.add(self.socket)
        umask = os.umask(0o177)  # the socket file is private from its first moment
        try:
            self.socket.bind(address)
        except zmq.ZMQError as error:
            self._close_socket()
            raise _cannot_listen(address, zmq.strerror(error.errno or 0)) from error
        finally:
            os.umask(umask)
        self.address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def has_message(self) -> bool:
        return bool(int(self.socket.get(_EVENTS)) & _READABLE)

    def receive(self) -> tuple[bytes, bytes | None, str]:
        """Return the next message's peer, its frame (None if it has several), and its sender's public key."""
        peer = self.socket.recv()
        frame = part = self.socket.recv(copy=False)
        size = len(frame)
        while part.more:
            part = self.socket.recv(copy=False)
            size += len(part)
        if self._meter:
            self._meter.credit(frame.get(_SOURCE), size)
        key = str(frame.get("User-Id")) if self._has_keys else ""
        return peer, None if frame.more else frame.bytes, key

    def close(self) -> None:
        self._close_socket()
        if self._file:
            self._file.unlink(missing_ok=True)

    def _close_socket(self) -> None:
        if self._meter:
            self.socket.disable_monitor()  # ZeroMQ would block on an event that nobody is left to take
        self.socket.close()


def is_loopback(address: str) -> bool:
    """Return whether a tcp:// address is on loopback. Raise InputError if it is not such an address at all."""
    scheme, _, rest = address.partition("://")
    host, _, port = rest.rpartition(":")
    is_port = port == "*" or (port.isdecimal() and len(port) < 6 and int(port) < 65_536)
    if scheme != "tcp" or not is_port:
        raise _cannot_listen(address, "write tcp://127.0.0.1:PORT or ipc://PATH")
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _check_socket_file(address: str) -> Path:
    """Return an ipc:// address's path if it is safe to bind. ZeroMQ would delete a file or a live socket there."""
    name = address.removeprefix("ipc://")
    if not name or name[0] in "@*":
        raise _cannot_listen(address, "only a socket with a path can be kept private")
    if len(os.fsencode(name)) > zmq.IPC_PATH_MAX_LEN:
        raise _cannot_listen(address, f"the path is past {zmq.IPC_PATH_MAX_LEN} bytes")
    path = Path(name)
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(name) == 0:
                raise _cannot_listen(address, "another process is listening there")
    elif path.exists():
        raise _cannot_listen(address, "a file that is not a socket is in the way")
    return path.absolute()


def _cannot_listen(address: str, reason: str) -> InputError:
    return InputError(f"cannot listen on {address}: {reason}")
