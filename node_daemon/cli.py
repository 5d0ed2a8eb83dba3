"""The command `waycairn-node` serves one node until SIGTERM or Ctrl-C."""

import logging
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from node_daemon import board
from node_daemon.listener import is_loopback
from node_daemon.memory import Memory
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.site import DEFAULT_PORT
from node_daemon.server import Server
from node_daemon.store import Store
from node_daemon.turn_taking import TURN_S
from node_daemon.typer_app import VersionFlag, new_app, run_app

app = new_app()

_BUNDLE = typer.Option(metavar="DIR", help="This board's identity and keys, from `waycairn fleet init`.")
_EUI64 = typer.Option(metavar="ID", help="16 hex digits. Default: the bundle's, or from the MAC address.")
_STORE = typer.Option(metavar="FILE", help="The SQLite file. Default: ID.sqlite in the current folder.")
_LISTEN = typer.Option(
    metavar="ADDRESS",
    help="tcp://HOST:PORT or ipc://PATH. Default: port 7464; all interfaces with a bundle, else loopback.",
)
_TURN = typer.Option(metavar="SECONDS", help="How long one robot may keep the others waiting.")
_NO_STORE = typer.Option("--no-store", help="Keep nothing on disk; for experiments.")


@app.command()
def serve(
    bundle: Annotated[Path | None, _BUNDLE] = None,
    eui64: Annotated[str | None, _EUI64] = None,
    store: Annotated[Path | None, _STORE] = None,
    listen: Annotated[str | None, _LISTEN] = None,
    no_announce: Annotated[bool, typer.Option("--no-announce", help="Send no mDNS.")] = False,
    turn: Annotated[float, _TURN] = TURN_S,
    no_store: Annotated[bool, _NO_STORE] = False,
    version: VersionFlag = False,
) -> None:
    """Serve one memory node."""
    name, access, mouths = "", None, None
    if bundle:
        settings, access = board.read_bundle(bundle)
        if eui64 and settings.eui64 and str(EUI64.parse(eui64)) != settings.eui64:
            raise InputError(f"the bundle {bundle} is for node {settings.eui64}, not {eui64}")
        name, mouths = settings.name, settings.mouths
        eui64 = eui64 or settings.eui64
    node = board.eui64_from_mac() if eui64 is None else EUI64.parse(eui64)
    if not 0 < turn <= 3600:
        raise InputError("--turn must be above 0 and at most 3600 seconds")
    if no_store and store:
        raise InputError("give --store or --no-store, not both")
    default_host = "*" if access else "127.0.0.1"
    logging.basicConfig(format="%(message)s")
    with Server(turn_s=turn) as server:
        server.stop_on_signals()
        memory = Memory(node) if no_store else Store(store or Path(f"{node.hex()}.sqlite"), node)
        for warning in memory.warnings():
            logging.warning("node %s: %s", node, warning)
        address = server.add(memory, listen or f"tcp://{default_host}:{DEFAULT_PORT}", access, mouths)
        print(f"node {node} is listening on {address}", flush=True)
        board.notify_systemd("READY=1")
        with nullcontext() if no_announce else _announcer(node, name, address):
            server.run(board.watchdog_interval_s(), partial(board.notify_systemd, "WATCHDOG=1"))


def _announcer(node: EUI64, name: str, address: str) -> AbstractContextManager[object]:
    """Return a context that announces the node by mDNS, or does nothing if no other machine can reach it."""
    if address.startswith("ipc://") or is_loopback(address):
        return nullcontext()
    # zeroconf costs time and memory that loopback can do without.
    from node_daemon.announcing import AnnouncedNode, Announcer

    host, _, port = address.removeprefix("tcp://").rpartition(":")
    return Announcer([AnnouncedNode(node, name, int(port))], "0.0.0.0" if host == "[::]" else host)


def main() -> int:
    return run_app(app, "waycairn-node")
