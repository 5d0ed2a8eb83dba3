"""A site's nodes on this computer in place of boards, each with its own identity, keys, port and store."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from deploy.fleet.site.inventory import Board, Inventory
from node_daemon.access import Access
from node_daemon.announcing import Announcer, Offer
from node_daemon.board import read_bundle
from node_daemon.disk_threads import THREADS
from node_daemon.listener import is_loopback
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.server import Server
from node_daemon.store import Store
from sim_harness.system.open_file_limit import raise_descriptor_limit

_DESCRIPTORS_PER_NODE = 10  # two each for its socket, its monitor and its store, and four connections


def choose_boards(inventory: Inventory, named: Sequence[str], without: Sequence[str]) -> list[Board]:
    wanted = {inventory.board(name).name for name in named} or {board.name for board in inventory.in_use}
    wanted -= {inventory.board(name).name for name in without}
    boards = [board for board in inventory.node if board.name in wanted]
    if not boards:
        raise InputError("that leaves no node to host")
    if not inventory.mdns and (lost := next((board for board in boards if not board.address), None)):
        raise InputError(
            f"without mDNS, robots need an address for {lost.name}; run `waycairn fleet init` with --hosted-at"
        )
    return boards


def host(site: Path, inventory: Inventory, boards: Sequence[Board], say: Callable[[str], object]) -> None:
    """Until SIGTERM or Ctrl-C."""
    if len(boards) > (most := raise_descriptor_limit() // _DESCRIPTORS_PER_NODE):
        raise InputError(
            f"this account's limit on open files allows {most:,} nodes; name some, and host the rest apart"
        )
    offers, ports = [], inventory.hosted_ports()
    accesses = [_access_of(site, board) for board in boards]
    # Making a store takes several syncs, which need not wait for one another.
    with ThreadPoolExecutor(THREADS) as pool:
        stores = list(pool.map(partial(_open_store, site), boards))
    with Server(len(boards), with_writers=True) as server:
        server.stop_on_signals()
        for board, store, access in zip(boards, stores, accesses, strict=True):
            for warning in store.warnings(probe=False):
                logging.getLogger(__name__).warning("%s: %s", board.name, warning)
            address = server.add(store, _listening_address(board, ports[board.name]), access)
            if inventory.mdns and address.startswith("tcp://0.0.0.0:"):
                offers.append(Offer(store.node, board.name, int(address.rpartition(":")[2])))
        say(f"hosting {len(boards)} nodes until Ctrl-C; their stores are in {site / 'stores'}")
        with Announcer(offers) if offers else nullcontext():
            server.run()


def _access_of(site: Path, board: Board) -> Access:
    bundle, access = read_bundle(site / "bundles" / board.name)
    if bundle.eui64 != board.eui64:
        raise InputError(
            f"the bundle of {board.name} is not the inventory's; run `waycairn fleet init {site}`"
        )
    return access


def _open_store(site: Path, board: Board) -> Store:
    node = EUI64.parse(board.eui64)
    return Store(site / "stores" / f"{node.hex()}.sqlite", node)


def _listening_address(board: Board, port: int) -> str:
    if not board.address:
        return f"tcp://*:{port}"
    if board.address.startswith("ipc://") or is_loopback(
        board.address.replace("//localhost:", "//127.0.0.1:")
    ):
        return board.address
    return f"tcp://*:{board.address.rpartition(':')[2]}"
