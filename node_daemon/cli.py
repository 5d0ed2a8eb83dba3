"""`waycairn-node`: serve one node until SIGTERM or Ctrl-C."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from node_daemon.command import VersionFlag, new_app, run_app
from node_daemon.memory import Memory
from node_daemon.node import TURN_S
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.server import Server
from node_daemon.store import Store

app = new_app()


@app.command()
def serve(
    eui64: Annotated[str, typer.Option(metavar="ID", help="This node's identity: 16 hex digits.")],
    store: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The SQLite file. Default: ID.sqlite in the current folder."),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="tcp://127.0.0.1:PORT (* picks a port) or ipc://PATH.")
    ] = "tcp://127.0.0.1:7464",
    turn: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long one robot may keep the others waiting.")
    ] = TURN_S,
    no_store: Annotated[
        bool, typer.Option("--no-store", help="Keep nothing on disk; for experiments.")
    ] = False,
    version: VersionFlag = False,
) -> None:
    """Serve one memory node."""
    node = EUI64.parse(eui64)
    if not 0 < turn <= 3600:
        raise InputError("--turn must be above 0 and at most 3600 seconds")
    if no_store and store:
        raise InputError("give --store or --no-store, not both")
    logging.basicConfig(format="%(message)s")
    with Server(turn_s=turn) as server:
        server.stop_on_signals()
        memory = Memory(node) if no_store else Store(store or Path(f"{node.hex()}.sqlite"), node)
        address = server.add(memory, listen)
        print(f"node {node} is listening on {address}", flush=True)
        server.run()


def main() -> int:
    return run_app(app, "waycairn-node")
