"""Binding a node's socket, with CURVE or else only where no other machine can reach it."""

import ipaddress
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING

import zmq

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from node_daemon.flood_guard import FloodWatch

_EVENTS, _READABLE, _SOURCE = zmq.EVENTS, int(zmq.POLLIN), int(zmq.SRCFD)
_QUEUED_PER_PEER = 32
_KERNEL_BUFFER_BYTES = 64 * 1024  # ZeroMQ still reads all of this after a hang-up
_REPLIES_PER_PEER = 300  # one connection may carry a whole queue of waiting robots


class Listener:
    """A bound ROUTER socket, and the socket file that goes with it."""

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        address: str,
        secret: bytes | None,
        domain: bytes,
        floods: "FloodWatch | None",
    ) -> None:
        address = address.replace("tcp://localhost:", "tcp://127.0.0.1:")
        self._file = _free_socket_file(address) if address.startswith("ipc://") else None
        if self._file is None and not is_loopback(address) and secret is None:
            raise InputError(
                f"cannot listen on {address}: without keys a node listens on loopback only; give --bundle"
            )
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
            self.socket.curve_server, self.socket.curve_secretkey = True, secret
            self.socket.zap_domain = domain
            self.socket.zap_enforce_domain = 1  # with no authenticator, refuse everybody and not nobody
            # A robot that drives out of range never says goodbye.
            self.socket.tcp_keepalive, self.socket.tcp_keepalive_idle = 1, 120
        self._meter = None
        if floods and self._file is None:
            self.socket.rcvbuf = _KERNEL_BUFFER_BYTES
            self._meter = floods.add(self.socket)
        umask = os.umask(0o177)  # the socket file is private from its first moment
        try:
            self.socket.bind(address)
        except zmq.ZMQError as error:
            self._close_socket()
            raise InputError(f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}") from error
        finally:
            os.umask(umask)
        self.address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def has_message(self) -> bool:
        return bool(int(self.socket.get(_EVENTS)) & _READABLE)

    def receive(self) -> tuple[bytes, bytes | None, str]:
        """The next message's peer, its frame unless it has several, and its sender's public key."""
        peer, frame = self.socket.recv(), self.socket.recv(copy=False)
        size, part = len(frame), frame
        while part.more:
            part = self.socket.recv(copy=False)
            size += len(part)
        if self._meter:
            self._meter.credit(frame.get(_SOURCE), size)
        return peer, None if frame.more else frame.bytes, str(frame.get("User-Id")) if self._has_keys else ""

    def close(self) -> None:
        self._close_socket()
        if self._file:
            self._file.unlink(missing_ok=True)

    def _close_socket(self) -> None:
        if self._meter:
            self.socket.disable_monitor()  # ZeroMQ would block on an event that nobody is left to take
        self.socket.close()


def is_loopback(address: str) -> bool:
    scheme, _, rest = address.partition("://")
    host, _, port = rest.rpartition(":")
    if scheme != "tcp" or not (port == "*" or (port.isdecimal() and len(port) < 6 and int(port) < 65_536)):
        raise InputError(f"cannot listen on {address}: write tcp://127.0.0.1:PORT or ipc://PATH")
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _free_socket_file(address: str) -> Path:
    """ZeroMQ deletes whatever is at the path, be it a user's file or a live daemon's socket."""
    name = address.removeprefix("ipc://")
    if not name or name[0] in "@*":
        raise InputError(f"cannot listen on {address}: only a socket with a path can be kept private")
    if len(os.fsencode(name)) > zmq.IPC_PATH_MAX_LEN:
        raise InputError(f"cannot listen on {address}: the path is past {zmq.IPC_PATH_MAX_LEN} bytes")
    path = Path(name)
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(name) == 0:
                raise InputError(f"cannot listen on {address}: another process is listening there")
    elif path.exists():
        raise InputError(f"cannot listen on {address}: a file that is not a socket is in the way")
    return path.absolute()
